"""The suite `custom`: users' Python functions and external programs."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from optbench.compiled.arrays import Array
from optbench.core.metadata import SuiteMetadata
from optbench.core.reference import Reference
from optbench.core.settings import Patterns
from optbench.core.space import Kind
from optbench.core.targets import create_log_targets
from optbench.digests import Fingerprint, hash_file
from optbench.fingerprint import file_tracking
from optbench.fingerprint.imports import Imports
from optbench.fingerprint.object_hash import ObjectHasher
from optbench.objective.definition import ProblemSettings
from optbench.objective.domains import Domain
from optbench.objective.functions import ObjectiveFunctions, list_constraints
from optbench.objective.loading import ModuleCache, UserCode, hash_declared_files, load_user_code
from optbench.objective.programs import Program, load_program
from optbench.problems.custom.problem import CustomProblem, ParetoProblem, select_targets
from optbench.problems.instance_suite import Instance, InstanceSuite, create_instances_validator, digest_of

MAX_OBJECTIVES = 16
_HASHED_SETTINGS = (
    "command", "args", "constraints", "equalities", "tolerance", "maximize", "evaluation_timeout", "on_error",
)  # fmt: skip

_NOISE_REMARK = (
    "On a noisy problem, a trial's value is the mean of fresh evaluations of its final design, and its error is at"
    " least that mean's standard error. Its curve shows that one value, at the end of the budget, so its score says"
    " nothing about progress. The best of several trials is optimistic."
)


class CustomInstance(Instance, ProblemSettings):
    """An entry of `instances`."""

    use: Any = Field(None, description="a function, such as ./f.py:loss")
    command: tuple[str, ...] | None = Field(
        None, min_length=1, description='or a program, such as [./simulate, --radius, "{radius}"]'
    )
    depends: Patterns = Field(
        (), description="files that determine its values, besides those that it is observed to read"
    )
    reference_point: tuple[float, ...] | None = Field(
        None,
        min_length=2,
        max_length=MAX_OBJECTIVES,
        description="for several objectives: the worst values of interest",
    )

    @field_validator("command", mode="before")
    @classmethod
    def _parse_command(cls, command: Any) -> Any:
        """Convert `command` to strings. YAML parses an unquoted placeholder, such as {radius}, as a mapping."""
        if isinstance(command, str):
            return shlex.split(command)
        if not isinstance(command, list | tuple):
            return command
        for argument in command:
            has_values = isinstance(argument, dict) and any(value is not None for value in argument.values())
            if has_values or isinstance(argument, list):
                raise ValueError(
                    f"the argument {argument!r} is a YAML list or mapping. Put it in quotes to pass it as text"
                )
        return [f"{{{', '.join(argument)}}}" if isinstance(argument, dict) else str(argument) for argument in command]

    @model_validator(mode="after")
    def _check_key_combination(self) -> Self:
        if (self.use is None) == (self.command is None):
            raise ValueError("give either `use`, a function such as ./f.py:loss, or `command`, a program")
        if self.command and (self.constraints or self.equalities):
            raise ValueError(
                "`command` excludes `constraints` and `equalities`: a program prints its constraints after its value"
            )
        if self.command and self.args and not isinstance(self.args, dict):
            raise ValueError(
                f"with `command`, `args` must have names, as in {{pressure: 3}}, but got {list(self.args)}"
            )
        if self.reference_point and (self.bits or self.permutation):
            raise ValueError("`reference_point` requires `bounds` or `variables`, not `bits` or `permutation`")
        if self.reference_point and self.maximize:
            raise ValueError("`reference_point` excludes `maximize`. Negate each objective that is to be maximised")
        return self

    @property
    def kind(self) -> Kind:
        if self.reference_point:
            return "pareto"
        if self.bits:
            return "bits"
        return "orders" if self.permutation else "box"

    @property
    def objective_count(self) -> int:
        return len(self.reference_point) if self.reference_point else 1

    @property
    def reference_value(self) -> float | None:
        """The value from which errors are measured, with the user's sign."""
        return self.best_known if self.target is None else self.target


class CustomSuite(InstanceSuite):
    """Your own Python functions or programs, of numbers, choices, bits or a permutation, with any constraints."""

    kinds = ("box", "pareto", "bits", "orders")
    libraries = ("moocore",)

    instances: Annotated[tuple[CustomInstance, ...], create_instances_validator("use")] = Field(
        description="each like {use: ./f.py:loss, bounds: [[-5, 5], [0, 1]], best_known: 0}"
    )

    @field_validator("instances")
    @classmethod
    def _check_comparable(cls, instances: tuple[CustomInstance, ...]) -> Any:
        if len({entry.reference_value is None for entry in instances}) > 1:
            raise ValueError("give best_known or target for all or for none: their errors are on different scales")
        if len({entry.reference_point is None for entry in instances}) > 1:
            raise ValueError("give reference_point for all or for none: one objective and several are not comparable")
        if len({entry.kind for entry in instances}) > 1:
            raise ValueError("`bits`, `permutation` and other problems each need a separate config")
        return instances

    @property
    def kind(self) -> Kind:
        return self.instances[0].kind

    def get_metadata(self, name: str) -> SuiteMetadata:
        is_constrained = any(entry.command or entry.constraints or entry.equalities for entry in self.instances)
        remark = _NOISE_REMARK if any(entry.noisy for entry in self.instances) else ""
        return SuiteMetadata(name, is_constrained=is_constrained, remark=remark)

    def get_targets(self) -> Array:
        return (
            create_log_targets(0, -5, 10)
            if self.kind == "pareto"
            else select_targets(self.instances[0].reference_value)
        )

    def load_instance(self, entry: CustomInstance, config_directory: Path) -> CustomProblem:
        domain = entry.create_domain()
        load_source = _load_command if entry.command else _load_functions
        codes, source = load_source(entry, domain, config_directory)
        definition = entry.create_definition(domain, source)
        reference = replace(_create_reference(entry), constrained=definition.is_constrained)
        stop_value = reference.value if reference.origin == "target" else None

        # Records, baselines and journals store values that derive from these two digests.
        function_name = codes[0].name.rpartition(":")[2]
        settings_text = _format_settings(entry, domain)
        settings_digest = digest_of(function_name + settings_text, domain.lower, domain.upper)
        values_text = _format_settings(entry.model_copy(update={"evaluation_timeout": None}), domain)
        values_digest = digest_of(function_name + values_text, domain.lower, domain.upper)
        content_text = f"{_join_code_digests(entry, codes)} {function_name} {entry.reference_point}{settings_text}"
        content_digest = digest_of(content_text, domain.lower, domain.upper)

        name = function_name if entry.command else function_name.rpartition(".")[2]
        number = 0  # assigned by load_problems
        instance = 1
        journal = None  # assigned for each trial
        base_fields = name, number, len(domain.lower), instance, content_digest, reference, stop_value
        fields = *base_fields, codes, definition, settings_digest, values_digest, journal
        return ParetoProblem(*fields, entry.reference_point) if entry.reference_point else CustomProblem(*fields)


def _load_functions(
    entry: CustomInstance, domain: Domain, config_directory: Path
) -> tuple[list[UserCode], ObjectiveFunctions]:
    """Load the objective and then the constraints, and check their signatures."""
    module_cache: ModuleCache = {}
    codes = [load_user_code(entry.use, config_directory, entry.depends, module_cache)]

    def load_constraints(specs: Any) -> list[Any]:
        constraints = []
        for spec in list_constraints(specs):
            if isinstance(spec, str) or callable(spec):
                codes.append(load_user_code(spec, config_directory, module_cache=module_cache))
                constraints.append(codes[-1].function)
            else:  # one of scipy's constraints
                constraints.append(spec)
        return constraints

    inequalities = load_constraints(entry.constraints)
    equalities = load_constraints(entry.equalities)
    functions = entry.create_functions(codes[0].function, inequalities, equalities, entry.objective_count)
    keywords = entry.args if isinstance(entry.args, dict) else {}
    positional = [] if isinstance(entry.args, dict) else [f"args[{index}]" for index in range(len(entry.args))]
    for code in codes:
        if entry.variables:
            code.check_call(*positional, **dict.fromkeys(domain.names), **keywords)
        else:
            code.check_call("x", *positional, **keywords)
    return codes, functions


def _load_command(entry: CustomInstance, domain: Domain, config_directory: Path) -> tuple[list[UserCode], Program]:
    """Load a program. It is named after its first file, which in [python, ./beam.py] is not the executable."""
    assert entry.command
    program = load_program(entry.command, config_directory, domain.names, dict(entry.args), entry.objective_count)
    file_digests = {name: hash_file(config_directory / name) for name in program.files}
    file_tracking.clear_reads([program.source_name])
    code = UserCode(
        name=Path(program.files[0] if program.files else entry.command[0]).stem,
        function=program.run,
        fingerprint=Fingerprint(file_digests | hash_declared_files(entry.depends, config_directory)),
        sources=frozenset([program.source_name]),
        imports=Imports(),
        config_directory=config_directory.absolute(),
    )
    return [code], program


def _join_code_digests(entry: CustomInstance, codes: list[UserCode]) -> str:
    """Concatenate the digests of `codes`: of the exact source if `use` names a file or a module."""
    digests = [
        code.imports.hash_verbatim_sources() if isinstance(entry.use, str) else code.content_digest for code in codes
    ]
    if entry.depends:
        digests.append(codes[0].content_digest)
    return "".join(digests)


def _format_settings(entry: CustomInstance, domain: Domain) -> str:
    """Return text that identifies the domain and the non-default settings that determine the objective's values."""
    non_default = {
        key: getattr(entry, key)
        for key in _HASHED_SETTINGS
        if getattr(entry, key) != CustomInstance.model_fields[key].default
    }
    return (
        f"{domain.format_digest_text()} {ObjectHasher(non_default).digest}"
        if non_default
        else domain.format_digest_text()
    )


def _create_reference(entry: CustomInstance) -> Reference:
    """Return the reference from which errors are measured, with its value negated for a maximised problem."""
    is_maximised = entry.maximize or bool(entry.reference_point)
    if entry.reference_value is None:
        return Reference(None, "best found", "relative" if entry.reference_point else "order", is_maximised)
    value = 0 - entry.reference_value if is_maximised else entry.reference_value  # subtraction avoids -0.0
    origin: Literal["best known", "target"] = "best known" if entry.target is None else "target"
    return Reference(value, origin, "relative" if entry.reference_point else "absolute", is_maximised)
