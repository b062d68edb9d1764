"""Inputs for the compilers, sound and otherwise."""

TYPES = "i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-{}f32:32:32-f64:64:64"
VECTORS = "v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"

CUDA = 'extern "C" __global__ void k(int* p) { int unused; *p = 7; }'
SLOW_CUDA = """extern "C" __global__ void k(double* p) {
#pragma unroll
  for (int i = 1; i < 400; ++i) p[0] = pow(p[0], p[i]) + i;
}"""


def ir(body="store i8 1, i8* %p", others="", pointee="i8", old=False):
    """A kernel of two pointers. `old` is the spelling of CUDA 11.1 and before."""
    metadata = "metadata " * old
    return f"""target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-{TYPES.format("" if old else "i128:128:128-")}-{VECTORS}"
{others}
define void @k({pointee}* %p, {pointee}* %q) {{
{body}
ret void
}}
!nvvmir.version = !{{!0}}
!0 = {metadata}!{{{"i32 1, i32 5" if old else "i32 2, i32 0"}}}
!nvvm.annotations = !{{!1}}
!1 = {metadata}!{{void ({pointee}*, {pointee}*)* @k, {metadata}!"kernel", i32 1}}
"""


def intrinsic(name, *arguments, old=False):
    types = ", ".join(argument.split()[0] for argument in arguments)
    return ir(f"call void @{name}({', '.join(arguments)})", f"declare void @{name}({types})", old=old)


BROKEN_IR = intrinsic("llvm.memset.p0i8.i64", "i8* %p")


def grid_sync(scope=1, flags="i32", body=""):
    """As Numba calls the device runtime."""
    calls = f"""%grid = call i64 @"cudaCGGetIntrinsicHandle"(i32 {scope})
%status = call i32 @"cudaCGSynchronize"(i64 %grid, {flags} 0)"""
    functions = f"""declare i64 @"cudaCGGetIntrinsicHandle"(i32 %".1")
{"define" if body else "declare"} i32 @"cudaCGSynchronize"(i64 %".1", {flags} %".2") {body}"""
    return ir(calls, functions)


def copied_record(size):
    record = f"[{size} x i8]"
    return ir(f"%v = load {record}, {record}* %p\nstore {record} %v, {record}* %q", pointee=record)


def passed_record(size, used=True, attributes="noinline", linkage="internal"):
    record = f"[{size} x i8]"
    body = f"store {record} %v, {record}* %to" if used else ""
    callee = f"define {linkage} void @take({record} %v, {record}* %to) {attributes} {{\n{body}\nret void\n}}"
    return ir(f"%v = load {record}, {record}* %p\ncall void @take({record} %v, {record}* %q)", callee, record)


def ptx(name="k", path="a.cu", before="", value="mov.u32 %value, 42;"):
    """A kernel that stores `%value` through its one argument."""
    return f""".version 7.8
.target sm_75
.address_size 64
.file 1 "{path}"
{before}
.visible .entry {name}(.param .u64 {name}_out)
{{
.reg .b32 %value;
.reg .b64 %out;
.loc 1 3 0
ld.param.u64 %out, [{name}_out];
{value}
st.u32 [%out], %value;
ret;
}}
"""


def ptx_calling(function):
    call = f"{{ .param .b32 got; call (got), {function}; ld.param.b32 %value, [got]; }}"
    return ptx(before=f".extern .func (.param .b32 r) {function}();", value=call)


def ptx_defining(function):
    return ptx(
        "other", before=f".visible .func (.param .b32 r) {function}() {{ st.param.b32 [r], 43; ret; }}"
    )


LONG_NAME = "n" * 40_000
LONG_PATH_PTX = ptx(path="d" * 20_000)
HUGE_FRAME_PTX = ptx(
    value=".local .b32 big[30000000];\nld.u32 %value, [%out];\nst.volatile.u32 [%out], %value;\n"
    "{ .reg .b64 %at; mov.u64 %at, big; mad.wide.u32 %at, %value, 4, %at; st.local.u32 [%at], %value; }\n"
    "ld.local.u32 %value, [big];"
)
