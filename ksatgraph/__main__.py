"""``python -m ksatgraph``."""

from ksatgraph.cli import main

if __name__ == "__main__":
    main()
