"""The findings of a compiler that is a program belong to the process that asked for the compile."""

import shlex
import sys
import textwrap

import pytest
from harness import line_of, lines_named

from compile import programs
from compile.programs import ASSEMBLE

# A compile that the checks explain, and that fails in the same way each time.
REJECTED = programs.HEAD + ".visible .entry k(.param .b8 table[80000]) { ret; }\n"
USE_CUDA = 'import ctypes; ctypes.CDLL("libcuda.so.1").cuInit(0)\n'


@pytest.fixture
def client(rollcage, tmp_path):
    """Runs Python in which COMMAND assembles `ptx`. Returns the run, and the line that is marked `# here`."""

    def run(code, *options, ptx=REJECTED, start=""):
        (tmp_path / "k.ptx").write_text(ptx)
        source = tmp_path / "client.py"
        imports = f"import os, shlex, subprocess, sys, time\nCOMMAND = {list(map(str, ASSEMBLE))}\n"
        source.write_text(imports + start + textwrap.dedent(code))
        done = rollcage(*options, sys.executable, source)
        done.marked = {line_of(source, "# here")} if "# here" in code else set()
        done.lines = [
            lines_named(finding.get("at", {}).get("python", [])[:8], source) for finding in done.findings
        ]
        return done

    return run


@pytest.mark.parametrize("start", ["", USE_CUDA], ids=["before CUDA", "with CUDA"])
@pytest.mark.parametrize(
    "call",
    [
        "subprocess.run(COMMAND, check=True, capture_output=True)",
        "subprocess.run(COMMAND, check=True, close_fds=False)",
        "subprocess.check_call(['sh', '-c', shlex.join(COMMAND) + ' || exit 3'])",
        "assert os.system(shlex.join(COMMAND)) == 0",
    ],
)
def test_it_has_the_line_and_rides_on_the_exception(client, start, call):
    run = client(
        f"""
        try:
            {call}  # here
        except Exception as error:
            print(*error.__notes__)""",
        start=start,
    )
    assert (run.rules, run.lines) == (["parameter-limit"], [run.marked])
    assert "error[parameter-limit]" in run.stdout
    assert run.stderr.count("error[parameter-limit]") == 1


def test_another_childs_exception_has_no_note(client):
    run = client("""
        compiler = subprocess.Popen(COMMAND)
        os.waitid(os.P_PID, compiler.pid, os.WEXITED | os.WNOWAIT)
        try:
            subprocess.run(["false"], check=True)
        except Exception as error:
            print(getattr(error, "__notes__", None))
        compiler.wait()  # here""")
    assert (run.stdout, run.lines) == ("None\n", [run.marked])


def test_a_process_that_has_called_cuda_knows_where_it_started_each(client, tmp_path):
    run = client(
        """
        compiler = subprocess.Popen(COMMAND)  # here
        other = subprocess.Popen(["true"])
        other.wait(), compiler.wait()""",
        start=USE_CUDA,
    )
    assert run.lines == [run.marked]


def test_threads_get_their_own(client, tmp_path):
    (tmp_path / "sound.ptx").write_text(programs.SOUND)
    run = client("""
        from concurrent.futures import ThreadPoolExecutor
        def fails():
            subprocess.run(COMMAND, check=True)  # here
        def fails_otherwise():
            subprocess.run([COMMAND[0], "sound.ptx", "--gpu-name=sm_1"], check=True)
        with ThreadPoolExecutor(4) as pool:
            tasks = [pool.submit(work) for work in [fails, fails_otherwise] * 4]
        print([len(getattr(task.exception(), "__notes__", [])) for task in tasks])""")
    assert run.stdout == f"{[1, 0] * 4}\n"
    assert (run.lines, run.findings[0]["count"]) == ([run.marked], 4)


def test_a_worker_with_no_line_of_the_users_has_the_note_too(client, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/backend.py").write_text(
        "import subprocess\ndef assemble(command):\n    try:\n        subprocess.run(command, check=True)\n"
        "    except Exception:\n\n\n\n\n        raise RuntimeError('it failed')\n"
    )
    run = client("""
        sys.path.append("site-packages")
        from backend import assemble
        from concurrent.futures import ThreadPoolExecutor
        for work in (subprocess.check_call, assemble):
            print(*ThreadPoolExecutor().submit(work, COMMAND).exception().__notes__)""")
    assert run.stdout.count("error[parameter-limit]") == 2, run


def test_each_input_from_one_line_has_its_own_finding(client):
    run = client("""
        for size in (50000, 60000):
            text = open("k.ptx").read().replace("80000", str(size))
            try:
                subprocess.run([*COMMAND[:3], "-ias", text], check=True)
            except Exception as error:
                print(*error.__notes__)""")
    assert len(run.rules) == 2 and "50,000" in run.stdout and "60,000" in run.stdout


@pytest.mark.parametrize(
    "code",
    [
        "os.wait4(subprocess.Popen(COMMAND).pid, 0); time.sleep(0.02); os.system('true')",
        "os.waitid(os.P_PID, subprocess.Popen(COMMAND).pid, os.WEXITED | os.WNOWAIT); subprocess.run('false', check=True)",
        "import asyncio\nasync def main(): await (await asyncio.create_subprocess_exec(*COMMAND)).wait()\nasyncio.run(main())",
    ],
    ids=["system", "forgotten", "asyncio"],
)
def test_a_line_that_only_happens_to_reap_is_not_blamed(client, code):
    run = client(code)
    assert (run.rules, run.lines) == (["parameter-limit"], [set()])
    assert run.stderr.count("error[parameter-limit]") == 1


def test_a_wait_makes_no_socket(rollcage, build):
    """A sandbox may kill for that."""
    source = """
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        int forbid(void) {
          struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_socket, 0, 1),
                                        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
          struct sock_fprog filter = {4, steps};
          return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
        }"""
    library = build("sandbox.so", source, "-shared", "-fPIC")
    code = f"import ctypes, subprocess; print(ctypes.CDLL('{library}').forbid(), subprocess.call('true'))"
    assert rollcage(sys.executable, "-c", code).stdout == "0 0\n"


def test_the_nearest_python_has_it(client, tmp_path):
    (tmp_path / "inner.py").write_text("import subprocess, sys\n\nsubprocess.run(sys.argv[1:])\n")
    run = client("subprocess.run([sys.executable, 'inner.py', *COMMAND])")
    assert lines_named(run.findings[0]["at"], tmp_path / "inner.py") == {3} and run.lines == [set()]


def test_a_repair_is_announced_once(client):
    run = client("for _ in range(3): subprocess.run(COMMAND, check=True)  # here", ptx=programs.LONG_PATH)
    assert (run.returncode, run.lines, run.stderr.count("repair[long-path]")) == (0, [run.marked], 1)


def test_one_that_is_never_reaped_is_not_lost_and_has_no_line(client):
    run = client(
        """
        compiler = os.posix_spawn(COMMAND[0], COMMAND, os.environ)
        os.waitid(os.P_PID, compiler, os.WEXITED | os.WNOWAIT)""",
        "--error-exitcode=9",
    )
    assert (run.returncode, run.rules, run.lines) == (9, ["parameter-limit"], [set()])


@pytest.mark.unsanitized
def test_a_long_build_does_not_hold_it_back(client):
    build = "{}; until ls rollcage-reports/*/finding.json; do sleep 0.1; done 2>/dev/null; exit 1"
    run = client(f"subprocess.run({build!r}.format(shlex.join(COMMAND)), shell=True, check=True)  # here")
    assert run.lines == [run.marked]
    assert "error[parameter-limit]" in run.stderr.split("CalledProcessError")[-1]


@pytest.mark.unsanitized
@pytest.mark.parametrize("call", ["system(COMMAND)", 'pclose(popen(COMMAND, "r"))'])
def test_a_native_program_has_its_own_line(rollcage, build, tree, tmp_path, call):
    (tmp_path / "k.ptx").write_text(REJECTED)
    source = f"""
        #include <stdio.h>
        #include <stdlib.h>
        #define COMMAND "{shlex.join(map(str, ASSEMBLE))}"
        int cuInit(unsigned);
        int assemble(void) {{ return {call} != 0; }}
        int main(void) {{ cuInit(0); return assemble(); }}"""
    run = rollcage(build("native", source, "-g", tree.double))
    assert (run.returncode, run.rules) == (1, ["parameter-limit"])
    assert run.findings[0]["at"]["native"][0]["function"] == "assemble"


def test_a_thread_that_waits_can_still_be_cancelled(bare, rollcage, build, tree):
    source = """
        #include <pthread.h>
        #include <signal.h>
        #include <stdio.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int cuInit(unsigned);
        static pid_t child;
        static void tidy(int* unused) { puts("unwound"); kill(child, SIGKILL); }
        static void* wait_for_child(void* unused) {
          __attribute__((cleanup(tidy))) int scope = 0;
          waitpid(child, 0, 0);
          return 0;
        }
        int main(void) {
          pthread_t thread;
          void* result;
          if ((child = vfork()) == 0) execlp("sleep", "sleep", "60", NULL), _exit(1);
          cuInit(0);
          pthread_create(&thread, 0, wait_for_child, 0);
          pthread_cancel(thread);
          pthread_join(thread, &result);
          return result != PTHREAD_CANCELED;
        }"""
    run = rollcage(build("cancel", source, "-fexceptions", "-pthread", tree.double))
    assert (run.returncode, run.stdout) == (0, "unwound\n")
