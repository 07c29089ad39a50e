"""The state of numpy's and Python's global generators, from which a noisy objective is likely to draw."""

import random

import numpy as np

_NUMPY_STATE_WORDS = 624
_TRAILER_BYTES = 32  # four floats: numpy's position and cached normal deviate, and Python's
_PYTHON_STATE_VERSION = 3


def summarize_generators() -> object:
    """Return a value that changes whenever a global generator is used. It is cheaper than `serialize_generators`."""
    _, keys, *numpy_position = np.random.get_state()
    return keys[0], numpy_position, random.getstate()


def serialize_generators() -> bytes:
    """Return the state of both global generators, in a fixed number of bytes."""
    _, numpy_words, position, has_normal, numpy_normal = np.random.get_state()
    _, python_words, python_normal = random.getstate()
    trailer = np.array([position, has_normal, numpy_normal, np.nan if python_normal is None else python_normal], float)
    return np.asarray(numpy_words).tobytes() + np.array(python_words, np.uint32).tobytes() + trailer.tobytes()


def restore_generators(state: bytes) -> None:
    """Set both global generators to a `state` from `serialize_generators`."""
    words = np.frombuffer(state[:-_TRAILER_BYTES], np.uint32)
    position, has_normal, numpy_normal, python_normal = np.frombuffer(state[-_TRAILER_BYTES:]).tolist()
    np.random.set_state(("MT19937", words[:_NUMPY_STATE_WORDS], int(position), int(has_normal), numpy_normal))
    python_words = tuple(words[_NUMPY_STATE_WORDS:].tolist())
    random.setstate((_PYTHON_STATE_VERSION, python_words, None if np.isnan(python_normal) else python_normal))
