"""A user-defined objective: the error of a support vector classifier on scikit-learn's wine data."""

from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

FEATURES, CLASSES = load_wine(return_X_y=True)


def error(C, gamma, kernel, degree):
    """Return the misclassification rate under three-fold cross-validation."""
    model = make_pipeline(StandardScaler(), SVC(C=C, gamma=gamma, kernel=kernel, degree=degree))
    return 1 - cross_val_score(model, FEATURES, CLASSES, cv=3).mean()
