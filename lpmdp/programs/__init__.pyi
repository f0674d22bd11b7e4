from . import variants as variants
from .build import dual as dual
from .build import primal as primal
from .logistic import best_response as best_response
from .logistic import logistic_loss as logistic_loss
from .program import Optimum as Optimum
from .program import Program as Program
