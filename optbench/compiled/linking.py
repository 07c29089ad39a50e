"""Compiler pipelines that skip redundant LLVM optimisation and code generation.

A helper only runs as part of a kernel, so it needs no separate machine code. By default, numba optimises and assembles
each helper, and then again in each function that calls it. These pipelines do so only once, in the kernel.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _AssembledLibrary(JITCodeLibrary):
    """A code library that is optimised after linking and assembled to machine code."""

    def _optimize_functions(self, module: Any) -> None:
        """Run only the cheap simplification passes before linking."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes = binding.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
                passes.add_instruction_combine_pass()
                passes.run(function, self._codegen._pass_builder())


class _UnassembledLibrary(_AssembledLibrary):
    """A code library that is optimised but not assembled."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _UnoptimisedLibrary(_UnassembledLibrary):
    """A code library that is neither optimised nor assembled."""

    def _optimize_final_module(self) -> None:
        pass


class KernelCompiler(Compiler):
    """The pipeline for kernels. numba's built-in helpers, such as `min`, are linked in unoptimised, like optbench's."""

    library_class: type = _AssembledLibrary

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = self.library_class(codegen, function.__qualname__)
        self.state.library.enable_object_caching()
        default_library_class = codegen._library_class
        codegen._library_class = _UnoptimisedLibrary
        try:
            return super().compile_extra(function)
        finally:
            codegen._library_class = default_library_class


class VectorisingCompiler(KernelCompiler):
    """The pipeline for helpers that are optimised separately, so that all callers get the same vectorised loops."""

    library_class = _UnassembledLibrary


class HelperCompiler(KernelCompiler):
    """The pipeline for helpers that are optimised only as part of a kernel."""

    library_class = _UnoptimisedLibrary
