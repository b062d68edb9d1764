"""Repairs, warnings and refusals, with the real compilers."""

import pytest
from harness import read_json

from compile import inputs


@pytest.mark.parametrize(
    "compile",
    [
        "JitLink(JITLINK, '-arch=sm_90').add(LONG_PATH_PTX).complete()",
        "Nvrtc(NVRTC, CUDA, name=LONG_NAME).compile('-arch=sm_90', '-lineinfo')",
        "Nvrtc(NVRTC, f'#line 1 \"{LONG_NAME}\"\\n' + CUDA).compile('-arch=sm_90', '-G')",
    ],
)
def test_long_path_is_repaired_and_announced_once(compiling, compile):
    run = compiling(f"say({compile}.status)\nsay({compile}.status)")
    assert (run.said, run.rules) == ([[0], [0]], ["repair[long-path]"])
    assert read_json(run.folders[0] / "job.json")["calls"][-1]["step"] in ("add", "compile")


@pytest.mark.parametrize("option", ["--kernel-timeout=60", "--locate-faults"])
def test_grid_barrier_is_compiled_in_when_dumps_are_armed(compiling, option):
    code = """
        for text, target in (grid_sync(), "compute_75"), (grid_sync() + "\\0", "compute_100"):
            program = Nvvm(NVVM, text).compile("-arch=" + target)
            code = program.get("CompiledResult")
            runtime = next(LIBDEVICE.parents[2].glob("lib*/libcudadevrt.a")).read_bytes()
            linked = JitLink(JITLINK, "-arch=sm_100").add(code).add(runtime, LIBRARY).complete()
            say(program.log(), code.count(b"barrier.sync"), linked.status)
    """
    run = compiling(code, option, "--strict")
    assert (run.said, run.rules) == ([["", 2, 0]] * 2, ["repair[grid-sync-in-driver]"])


@pytest.mark.parametrize(
    ("module", "options"),
    [
        ("grid_sync()", []),
        ("grid_sync()", ["--locate-faults", "--no-repair", "--strict"]),
        ("grid_sync(scope=2)", ["--locate-faults"]),
        ("grid_sync(flags='i64')", ["--locate-faults"]),
        ("grid_sync(body='{\\nret i32 0\\n}')", ["--locate-faults"]),
    ],
)
def test_grid_barrier_is_otherwise_left_alone(compiling, module, options):
    code = f"say(b'barrier.sync' in Nvvm(NVVM, {module}).compile().get('CompiledResult'))"
    assert compiling(code, *options).said == [[False]]


def test_sound_compiler_keeps_long_names(compiling):
    code = "say(LONG_NAME.encode() in JitLink(JITLINK, '-arch=sm_90').add(ptx(LONG_NAME)).complete().get('LinkedCubin'))"
    run = compiling(code)
    assert (run.said, run.rules) == ([[True]], [])


def test_repaired_names_link_across_ptx_cubin_and_lto(compiling):
    code = """
        def link(*options):
            return JitLink(JITLINK, "-arch=sm_90", *options)
        source = f'extern "C" __device__ int {LONG_NAME}() {{ return 1; }}'
        cubin = Nvrtc(NVRTC, source).compile("-arch=sm_90", "-rdc=true").get("CUBIN")
        lto = Nvvm(NVVM, ir(f"%v = call i32 @{LONG_NAME}()", f"declare i32 @{LONG_NAME}()")).compile("-gen-lto")
        for linked in (link().add(ptx_calling(LONG_NAME)).add(ptx_defining(LONG_NAME)),
                       link().add(ptx_calling(LONG_NAME)).add(cubin, CUBIN),
                       link("-lto").add(lto.get("CompiledResult"), LTOIR).add(ptx_defining(LONG_NAME)),
                       link("-kernels-used=" + LONG_NAME).add(ptx(LONG_NAME))):
            code = linked.complete().get("LinkedCubin")
            say(linked.status, b"n" * 96 + b"_" in code, b"n" * 200 in code)
    """
    run = compiling(code, "--force-repair")
    assert (run.said, run.rules) == ([[0, True, False]] * 4, ["repair[long-identifier]"])


@pytest.mark.parametrize(
    ("compile", "rule", "refusal"),
    [
        ("Nvvm(NVVM, copied_record(133_000_000)).compile('-gen-lto')", "huge-copy", 9),
        ("JitLink(JITLINK, '-arch=sm_90').add(HUGE_FRAME_PTX).complete()", "huge-frame", 4),
    ],
)
def test_warning_refuses_only_under_strict_even_from_the_cache(compiling, compile, rule, refusal):
    for options, status, rules in (
        ([], 0, [f"warning[{rule}]"]),
        ([], 0, [f"warning[{rule}]"]),
        (["--strict"], refusal, [f"error[{rule}]"]),
        (["--strict", "--suppress", rule], 0, []),
        (["--strict", "--copy-limit=1G", "--frame-limit=1G"], 0, []),
    ):
        run = compiling(f"say({compile}.status)", *options)
        assert (run.said, run.rules) == ([[status]], rules)


def test_huge_argument_is_refused_with_its_size(compiling):
    run = compiling(
        "program = Nvvm(NVVM, passed_record(65536)).compile(); say(program.status, program.log())"
    )
    [[status, log]] = run.said
    assert (status, run.rules) == (9, ["error[huge-argument]"])
    assert "65,536 bytes" in log and "take" in log and "by reference" in log


def test_harmless_shapes_compile_in_silence(compiling):
    code = """
        for module in (ir("%dead = alloca [133000000 x i8]"),
                       passed_record(133_000_000).replace("call void", "; "),
                       passed_record(133_000_000, used=False, attributes="alwaysinline"),
                       passed_record(512)):
            say(Nvvm(NVVM, module).compile("-arch=compute_90").status)
    """
    run = compiling(code, "--strict")
    assert (run.said, run.stderr) == ([[0]] * 4, "")


@pytest.mark.parametrize(
    ("compile", "status", "rules"),
    [
        ("Nvvm(NVVM, ir('%x = freeze i8 1')).compile('-arch=compute_90')", 9, ["error[ir-dialect]"]),
        ("Nvvm(NVVM, ir('%x = freeze i8 1')).compile('-arch=compute_100')", 0, []),
        ("Nvvm(NVVM, ir().replace('i32 2, i32 0', 'i32 1, i32 8')).compile()", 3, ["error[ir-version]"]),
        ("Nvvm(NVVM, BROKEN_IR).compile(function='VerifyProgram')", 6, ["error[intrinsic-signature]"]),
        (
            "JitLink(JITLINK, '-arch=sm_90').add(ptx().replace('.u64 k_out', '.u64 k_out[600]'))",
            4,
            ["error[parameter-limit]"],
        ),
    ],
)
def test_safe_rejection_keeps_its_code_and_gains_a_cause(compiling, compile, status, rules):
    code = f"say({compile}.everything())"
    run = compiling(code)
    assert (run.said, run.rules) == (compiling(code, guarded=False).said, rules)
    assert run.said[0][0]["status"] == status


def test_names_in_findings_stay_text(compiling):
    module = inputs.copied_record(1 << 21).replace("@k", '@"\x1b[2J"')
    run = compiling(f"Nvvm(NVVM, {module!r}).compile()", "--strict")
    assert "\x1b" not in run.stderr and "\\x1b[2J" in run.stderr
