from ._support.errors import InputError as InputError
from ._support.errors import LimitError as LimitError
from ._support.estimates import Estimate as Estimate
from .formula.dimacs import read_dimacs as read_dimacs
from .formula.dimacs import write_dimacs as write_dimacs
from .formula.ensembles import galton_watson_tree as galton_watson_tree
from .formula.ensembles import random_formula as random_formula
from .formula.factor_graph import FactorGraph as FactorGraph
