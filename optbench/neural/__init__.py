"""The lecture's neural networks, as scikit-learn estimators, and the Ising model on which they are based."""

from optbench.neural.boltzmann import BoltzmannMachine
from optbench.neural.layered import Perceptron, ThreeLayerNetwork
from optbench.neural.magnet import Magnet
from optbench.neural.memory import AssociativeMemory
from optbench.neural.rbm import RBM, StackedRBM
from optbench.neural.units import neuron

__all__ = [
    "RBM",
    "AssociativeMemory",
    "BoltzmannMachine",
    "Magnet",
    "Perceptron",
    "StackedRBM",
    "ThreeLayerNetwork",
    "neuron",
]
