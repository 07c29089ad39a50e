"""Hyperparameter tuning of scikit-learn models on its bundled data sets, scored by three-fold cross-validation."""

import warnings
from collections.abc import Callable
from typing import Any

from sklearn import datasets, ensemble, kernel_ridge, linear_model, neighbors, neural_network, svm, tree
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

from benchmarks.problems import Task

_MAX_ROWS = 400


def _create_task(name: str, data: str, scoring: str, model: Callable[..., Any], **variables: Any) -> Task:
    """Return the task of minimising the negated cross-validation score of `model(**variables)` on `data`."""
    features, labels = (part[:_MAX_ROWS] for part in getattr(datasets, f"load_{data}")(return_X_y=True))
    features = scale(features)
    if scoring == "r2":
        labels = scale(labels)

    def compute_loss(**parameters: Any) -> float:
        estimator = model(**parameters)
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=0)
        with warnings.catch_warnings(action="ignore"):
            return -cross_val_score(estimator, features, labels, cv=3, scoring=scoring).mean()

    return Task(name, compute_loss, variables)


def _log_range(low: float, high: float) -> dict[str, Any]:
    return {"log": [low, high]}


def _integer_range(low: int, high: int) -> dict[str, Any]:
    return {"integer": [low, high]}


def _choice_of(*options: Any) -> dict[str, Any]:
    return {"choice": options}


def create_training_tasks() -> list[Task]:
    """Return the tasks that opt-ia-plus was tuned on."""
    return [
        _create_task(
            "svc-wine",
            "wine",
            "accuracy",
            lambda **p: svm.SVC(max_iter=5000, **p),
            C=_log_range(1e-3, 1e4),
            gamma=_log_range(1e-6, 10),
            kernel=_choice_of("sigmoid", "poly", "rbf"),
            degree=_integer_range(2, 5),
        ),
        _create_task(
            "tree-diabetes",
            "diabetes",
            "r2",
            tree.DecisionTreeRegressor,
            max_depth=_integer_range(1, 20),
            min_samples_leaf=_integer_range(1, 60),
            max_features=[0.1, 1],
            ccp_alpha=_log_range(1e-5, 0.3),
            splitter=_choice_of("best", "random"),
        ),
        _create_task(
            "knn-digits",
            "digits",
            "accuracy",
            neighbors.KNeighborsClassifier,
            n_neighbors=_integer_range(1, 50),
            weights=_choice_of("distance", "uniform"),
            metric=_choice_of("cosine", "chebyshev", "manhattan", "euclidean"),
        ),
        _create_task(
            "sgd-cancer",
            "breast_cancer",
            "roc_auc",
            lambda **p: linear_model.SGDClassifier(max_iter=15, **p),
            alpha=_log_range(1e-7, 10),
            eta0=_log_range(1e-5, 1),
            learning_rate=_choice_of("constant", "optimal", "invscaling"),
            loss=_choice_of("hinge", "log_loss", "modified_huber"),
            penalty=_choice_of("l1", "l2"),
        ),
        _create_task(
            "ridge-diabetes",
            "diabetes",
            "r2",
            kernel_ridge.KernelRidge,
            alpha=_log_range(1e-5, 100),
            gamma=_log_range(1e-5, 10),
            kernel=_choice_of("laplacian", "poly", "rbf"),
        ),
    ]


def create_test_tasks() -> list[Task]:
    """Return the tasks that opt-ia-plus was not tuned on."""

    def create_network(units: int, **parameters: Any) -> Any:
        return neural_network.MLPClassifier((units,), max_iter=12, **parameters)

    return [
        _create_task(
            "svc-digits",
            "digits",
            "accuracy",
            lambda **p: svm.SVC(max_iter=5000, **p),
            C=_log_range(1e-2, 1e5),
            gamma=_log_range(1e-7, 1),
        ),
        _create_task(
            "svr-diabetes",
            "diabetes",
            "r2",
            lambda **p: svm.SVR(max_iter=5000, **p),
            C=_log_range(1e-3, 1e3),
            gamma=_log_range(1e-5, 10),
            epsilon=_log_range(1e-3, 2),
            kernel=_choice_of("rbf", "sigmoid", "linear"),
        ),
        _create_task(
            "boosting-diabetes",
            "diabetes",
            "r2",
            ensemble.GradientBoostingRegressor,
            n_estimators=_integer_range(5, 40),
            learning_rate=_log_range(1e-3, 1),
            max_depth=_integer_range(1, 6),
            subsample=[0.2, 1],
            min_samples_leaf=_integer_range(1, 40),
        ),
        _create_task(
            "forest-cancer",
            "breast_cancer",
            "neg_brier_score",
            lambda **p: ensemble.ExtraTreesClassifier(12, **p),
            max_depth=_integer_range(1, 15),
            max_features=[0.05, 1],
            min_samples_split=_integer_range(2, 40),
            criterion=_choice_of("gini", "entropy"),
            bootstrap=_choice_of(True, False),
        ),
        _create_task(
            "mlp-digits",
            "digits",
            "neg_log_loss",
            create_network,
            units=_integer_range(4, 64),
            alpha=_log_range(1e-6, 10),
            learning_rate_init=_log_range(1e-5, 1),
            activation=_choice_of("relu", "logistic", "tanh"),
            beta_1=[0.3, 0.99],
        ),
        _create_task(
            "net-diabetes",
            "diabetes",
            "r2",
            linear_model.ElasticNet,
            alpha=_log_range(1e-5, 10),
            l1_ratio=[0.01, 1],
            positive=_choice_of(False, True),
        ),
    ]
