"""Finding one model: decimation, local search, and a complete solver."""
