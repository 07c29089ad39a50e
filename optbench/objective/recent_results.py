"""The results of one search's most recent designs, in bounded memory."""

import marshal
from collections import OrderedDict
from collections.abc import Iterable

from optbench.digests import hash_to_key
from optbench.objective.functions import EvaluationResult
from optbench.spaces.value_table import MAX_CACHED_POINTS

_MAX_CACHED_NUMBERS = 2**22  # objective and constraint values, which take 32 bytes each
_MARSHAL_VERSION = 2  # later versions encode object identity


def hash_row(fields: Iterable[object]) -> bytes:
    """Return a digest of `fields`, in which equal numbers of different types are the same."""
    canonical = [
        (int(field) if field.is_integer() else float(field)) if isinstance(field, float) else field for field in fields
    ]
    return hash_to_key(marshal.dumps(canonical, _MARSHAL_VERSION))


class RecentResults:
    """Results by the digest of their design. Beyond the capacity, the oldest are dropped, as in the compiled table."""

    def __init__(self) -> None:
        self._results: OrderedDict[bytes, EvaluationResult] = OrderedDict()

    def __len__(self) -> int:
        return len(self._results)

    def get_result(self, digest: bytes) -> EvaluationResult | None:
        return self._results.get(digest)

    def add_result(self, digest: bytes, result: EvaluationResult) -> None:
        self._results[digest] = result._replace(failure="") if result.failure else result
        number_count = len(result.values) + len(result.constraint_values or ())
        while len(self._results) > min(MAX_CACHED_POINTS, _MAX_CACHED_NUMBERS // number_count):
            self._results.popitem(last=False)
