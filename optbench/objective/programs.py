"""An objective that is an external program, which runs without a shell in a new temporary directory each time."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from optbench.errors import InputError, create_unknown_name_error
from optbench.fingerprint import file_tracking
from optbench.fingerprint.dependencies import find_executable
from optbench.fingerprint.program_inputs import find_named_files, find_script_inputs
from optbench.formatting import format_list
from optbench.objective.domains import Params
from optbench.objective.functions import EvaluationResult, create_failure
from optbench.objective.process_group import ProcessGroup
from optbench.objective.variables import NAME_PATTERN, format_variable_value
from optbench.processes.groups import describe_exit_code, is_termination_signal

_PLACEHOLDER = re.compile(rf"\{{(\{{{NAME_PATTERN}\}}|{NAME_PATTERN})\}}")
"""Matches {name}, and {{name}}, which is the escape for that literal text."""
_MAX_STDERR_BYTES = 2000
_MAX_LINE_LENGTH = 100_000
_AMBIGUOUS_COMMA = re.compile(
    r"""[^.,]*,[^.]*  # 1,5
    | [-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}\.\d*(e[-+]?\d+)?  # 1,234.5
    | [-+]?[1-9]\d{0,2}(\.\d{3})+,\d+(e[-+]?\d+)?  # 1.234,5
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Program:
    """A command whose last line of output contains the objective values and any constraint values.

    Attributes:
        command: The executable and its arguments, with absolute paths and with placeholders.
        files: The files that the command names, as written in the config.
        variable_names: The names of the variables.
        arguments: The values of the other placeholders.
        objectives: The number of objective values.
        executable_name: The executable as written in the config.
        script_inputs: The files that the scripts among `files` import or name.
    """

    command: tuple[str, ...]
    files: list[str]
    variable_names: Sequence[str]
    arguments: Mapping[str, Any]
    objectives: int
    executable_name: str
    script_inputs: Sequence[Path]

    @property
    def source_name(self) -> str:
        """The name to which `file_tracking` attributes the program's inputs."""
        return f"{file_tracking.PROGRAM_SOURCE_PREFIX}{self.command} {self.arguments}"

    def run(self, params: Params, seed: int, process_group: ProcessGroup) -> EvaluationResult:
        """Run the program once. A timeout, a non-zero exit code or invalid output gives an undefined result.

        Raises:
            InputError: If the program cannot be started.
        """
        command = self._format_command(params)
        input_paths = [*self.script_inputs, *find_named_files(command[1:])]
        file_tracking.record_program_inputs(self.source_name, self.executable_name, input_paths)
        with (
            tempfile.TemporaryDirectory(prefix="optbench-", ignore_cleanup_errors=True) as working_directory,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):

            def start_process() -> subprocess.Popen[bytes]:
                return subprocess.Popen(
                    command,
                    cwd=working_directory,
                    env=os.environ | {"OPTBENCH_SEED": str(seed), "PWD": working_directory},
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                )

            start = time.perf_counter()
            try:
                process = process_group.start_process(start_process)
            except OSError as error:
                message = f"cannot start {self.command[0]}: {error.strerror}. A script needs a #! line."
                raise InputError(message) from None
            with process_group.enforce_timeout(process) as timed_out:
                process.wait()
            process_group.kill_process(process)
            seconds = time.perf_counter() - start

            if timed_out.is_set():
                reason = f"it gave no answer in {process_group.timeout:g} s, and was killed"
            elif process.returncode:
                reason = f"it ended with {describe_exit_code(process.returncode)}"
            else:
                try:
                    numbers = parse_output_line(_read_last_line(stdout), self.objectives)
                    return EvaluationResult(numbers[: self.objectives], numbers[self.objectives :], seconds)
                except InputError as error:
                    reason = str(error)
            is_final = timed_out.is_set() or not is_termination_signal(process.returncode)
            failure = f"{reason}\n{_read_tail(stderr, _MAX_STDERR_BYTES)}".strip()
            return create_failure(self.objectives, seconds, failure, is_final)

    def close(self) -> None:
        """Do nothing: a program holds no resource between evaluations."""

    def _format_command(self, params: Params) -> list[str]:
        """Return the command with `params` and `arguments` substituted for its placeholders."""
        values = params if isinstance(params, dict) else dict(zip(self.variable_names, params.tolist(), strict=True))
        values = values | dict(self.arguments)

        def replace_placeholder(match: re.Match[str]) -> str:
            return match[1] if match[1].startswith("{") else format_variable_value(values[match[1]])

        return [_PLACEHOLDER.sub(replace_placeholder, argument) for argument in self.command]


def _read_tail(file: IO[bytes], byte_count: int) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - byte_count))
    return file.read().decode(errors="replace").strip()


def _read_last_line(file: IO[bytes]) -> str:
    """Return the last line, or enough of it to exceed `_MAX_LINE_LENGTH`. A carriage return also ends a line."""
    return _read_tail(file, 2 * _MAX_LINE_LENGTH).replace("\r", "\n").rpartition("\n")[2]


def parse_output_line(line: str, objective_count: int = 1) -> list[float]:
    """Parse the last line of a program's output.

    Args:
        line: Numbers separated by spaces, semicolons or commas, optionally in brackets.
        objective_count: The minimum count of numbers.

    Returns:
        The objective values, followed by the constraint values.

    Raises:
        InputError: If `line` is too long, contains other text or too few numbers, or has a comma that may be a decimal
            mark or a thousands separator.
    """
    subject = f"its last line of output is {line[:200]!r}"
    if len(line) > _MAX_LINE_LENGTH:
        raise InputError(f"its last line of output is longer than {_MAX_LINE_LENGTH:,} characters")
    text = line.strip("[]() \t\ufeff").lower().replace("d", "e")  # Fortran writes 1.0D+00
    fields = re.split(r",?[;\s][,;\s]*", text, flags=re.ASCII)
    try:
        numbers = [float(token) for field in fields for token in field.split(",")]
    except ValueError:
        numbers = []
    if numbers and any(map(_AMBIGUOUS_COMMA.fullmatch, fields)):
        raise InputError(
            f"{subject}, where a comma may be a decimal mark or a thousands separator."
            " Print numbers as in 1234.5, with spaces between them"
        )
    if len(numbers) < objective_count:
        raise InputError(f"{subject}, which is not the value and any constraints")
    return numbers


def load_program(
    command: Sequence[str],
    config_directory: Path,
    variable_names: Sequence[str],
    arguments: Mapping[str, Any],
    objective_count: int,
) -> Program:
    """Validate the placeholders of `command`, and resolve its paths relative to `config_directory`.

    Raises:
        InputError: If a placeholder is unknown, a variable has no placeholder, or the program is not executable.
    """
    placeholders = [name for argument in command for name in _PLACEHOLDER.findall(argument) if not name.startswith("{")]
    for name in placeholders:
        if name not in variable_names and name not in arguments:
            error = create_unknown_name_error("variable in the command:", name, [*variable_names, *arguments])
            raise InputError(f"{error} Write {{{{{name}}}}} for the text {{{name}}}.")
    if unused := [name for name in variable_names if name not in placeholders]:
        raise InputError(
            f'`command` has no placeholder for {format_list(unused)}. Add an argument such as "{{{unused[0]}}}".'
        )
    executable = _find_executable(command[0], config_directory)
    resolved_arguments = [_resolve_argument(argument, config_directory) for argument in command[1:]]
    candidates = [argument.rpartition("=")[2] for argument in command]
    files = [name for name in candidates if os.path.isfile(config_directory / name)]  # noqa: PTH113  (arbitrary text)
    script_inputs = [path for name in files for path in find_script_inputs(config_directory.absolute() / name)]
    resolved_command = (executable, *resolved_arguments)
    return Program(resolved_command, files, variable_names, arguments, objective_count, command[0], script_inputs)


def _find_executable(name: str, config_directory: Path) -> str:
    """Return the path of `name` in `config_directory`, on the PATH or in Python's directory, in that order."""
    local_path = config_directory.absolute() / name
    executable = shutil.which(local_path)
    if not executable and Path(name).name == name:
        executable = find_executable(name)
    if executable:
        return str(executable)
    if local_path.is_file():
        raise InputError(f"{name} is not executable. Run `chmod +x {name}`, or put its interpreter before it.")
    if " " in name:
        raise InputError(f"there is no program {name!r}. Put commas between the arguments of `command`.")
    raise InputError(f"there is no program {name}, on the PATH or relative to the config.")


def _resolve_argument(argument: str, config_directory: Path) -> str:
    """Make a path in `argument` absolute, also in --option=./path, because the program runs in another directory."""
    option, separator, name = argument.rpartition("=")
    path = config_directory.absolute() / name
    if os.path.isfile(path) or (name.startswith(("./", "../")) and os.path.isdir(path)):  # noqa: PTH112, PTH113
        return f"{option}{separator}{path}"
    return argument
