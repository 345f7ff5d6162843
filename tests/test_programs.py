"""Users' programs: their markers, reports, files and environment, and why one failed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from faultfloor import api, progress
from faultfloor.build.chosen import chosen_workload
from faultfloor.config.resolve import resolve
from faultfloor.config.workloads import program_workload
from faultfloor.engines.engine import choose_engine
from faultfloor.engines.host_files import host_files
from faultfloor.engines.job import job_of
from faultfloor.engines.reports import figures
from faultfloor.errors import BadInputError, RunFailedError
from faultfloor.paths import GUEST

from support import LONG_ON_GEM5, faultfloor, once, refused, script

HERE = Path(__file__).parent
FULL = pytest.mark.full


def compile_c(out, *words):
    subprocess.run(["gcc", "-O1", "-o", out, *words], check=True)


@pytest.fixture(scope="session")
def built(shared_folder):
    def make():
        folder.mkdir(exist_ok=True)
        compile_c(folder / "markers", f"-I{GUEST / 'include'}", HERE / "programs/markers.c")

    folder = shared_folder / "markers"
    return once(folder, make)


@pytest.fixture(autouse=True)
def here(tmp_path, built, monkeypatch):
    """The current folder, with a build of markers.c."""
    progress.console.quiet = True
    monkeypatch.chdir(shutil.copytree(built, tmp_path / "here"))
    monkeypatch.setenv("PATH", "/usr/bin:/bin", prepend=":")


def run(engine="qemu", **choices):
    return api.run(engine=engine, out="out", **choices)


def output():
    return Path("out/engine/stdout.txt").read_text()


def fails(*words, **choices):
    with pytest.raises(RunFailedError) as failure:
        run(**choices)
    assert all(word in str(failure.value) for word in words), failure.value
    assert not Path("out/result.json").exists()
    return str(failure.value)


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("ready begin 10 begin 1 end end", "cannot nest or overlap"),
        ("begin 10 end", "never called ff_ready()"),
        pytest.param("ready overlap", "cannot nest or overlap", marks=FULL),
        pytest.param("10", "never called ff_ready()", marks=FULL),
        pytest.param("ready begin 10", "never called ff_end()", marks=FULL),
        pytest.param("ready begin end end", "no ff_begin() before it", marks=FULL),
        pytest.param("ready begin ready end", "ff_ready() inside", marks=FULL),
        pytest.param("ready begin end begin end", "marked 2 regions", marks=FULL),
    ],
)
def test_markers_that_mean_nothing_are_refused(engine, words, cause):
    fails(cause, engine=engine, program="markers", args=words.split())


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_a_region_behind_a_script_has_every_report_and_no_imitation(engine):
    words = "200 ready begin 100 end report usurp imitate"
    result = run(engine, program=script(Path("go"), f"env -i ./markers {words}"))
    assert result.faults.count == result.guest["minor_faults"] == 100
    mine = {"items": 4, "two words": 5, "ns/op": 6, "minor_faults#1": 5}
    assert mine.items() <= result.guest.items()
    assert result.provenance["region"] == "marked" and "Kernel panic" in output()


@FULL
@pytest.mark.parametrize(
    "shell",
    ["./markers ready begin; ./markers 1000; ./markers end", "./markers ready begin fork 1000 end"],
)
def test_another_process_may_end_the_region(shell):
    result = run(shell=shell)
    assert 1000 <= result.faults.count < 1300
    # Linux's count is for one process, so it would be wrong.
    assert "minor_faults" not in result.guest


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_a_marked_file_that_is_only_read_leaves_the_whole_life(engine):
    result = run(engine, program="wc", args=["-c", "markers"])
    assert result.provenance["region"] == "whole life"
    assert output() == f"{Path('markers').stat().st_size} markers\n"


@FULL
def test_markers_work_in_a_program_that_the_guest_unpacks():
    subprocess.run(["gzip", "markers"], check=True)
    shell = "gzip -d markers.gz; chmod +x markers; ./markers 50 ready begin 100 end"
    assert run(shell=shell).faults.count == 100


def test_no_report_replaces_another():
    records = [(False, "a", 1), (True, "b", 2), (False, "a", 3), (False, "b", 4), (True, "b", 5)]
    assert figures([*records, (False, "a#1", 6)]) == {"a": 3, "b": 5, "a#1": 6, "a#1#": 1, "b#1": 4}


def test_a_shell_command_gets_its_input_variables_files_and_libraries():
    for folder in ("data/empty", "lib"):
        Path(folder).mkdir(parents=True)
    Path("data/dangling").symlink_to("nowhere")
    Path("data/link").symlink_to("empty")
    os.mkfifo("data/pipe")
    Path("text").write_text("b\na\n")
    Path("a.c").write_text("int a(void) { return 7; }")
    Path("b.c").write_text("int a(void); int b(void) { return a(); }")
    Path("c.c").write_text(
        "#include <dlfcn.h>\n#include <stdio.h>\nint main(int n, char **words) {"
        'printf("%s %d\\n", *words, ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "b"))()); }'
    )
    compile_c("lib/liba.so", "-shared", "a.c")
    compile_c("data/b.so", "-shared", "b.c", "-Llib", "-la", f"-Wl,-rpath,{Path.cwd()}/lib")
    compile_c("opens", "c.c")
    shell = 'sort | tr a-z A-Z; echo "$X"; ls -F data; ./opens data/b.so; absent | cat'
    words = ["--input=data", "--stdin=text", "--env=X=a $b=c", "--engine=qemu", "--out=out"]
    done = faultfloor("run", "--shell", shell, *words)
    assert "absent: not found" in done.stdout, done.stderr
    assert output() == "A\nB\na $b=c\nb.so*\ndangling@\nempty/\nlink@\n./opens 7\n"


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_input_ends_at_once_and_a_long_output_arrives_whole(engine):
    Path("noise").write_bytes(noise := os.urandom((2 << 20) + 1))
    # Only the program's own writing would take time, so that comes before the region.
    run(engine, shell="cat - noise; ./markers ready begin end")
    assert Path("out/engine/stdout.txt").read_bytes() == noise


@pytest.mark.parametrize(
    ("shell", "words"),
    [
        ("echo first >&2; seq 50 >&2; exit 132", ["exited with status 132\n  first\n", "  50\n"]),
        ("./markers evex | cat", ["`markers` was killed by SIGILL", "vpxord %zmm0", "AVX-512"]),
        ("mkfifo pipe; cat <>pipe", ["`cat` waits for input from /work/pipe"]),
        pytest.param("kill -ILL $$", ["the workload was killed by SIGILL\n"], marks=FULL),
        pytest.param("kill -TERM $$", ["the workload was killed by SIGTERM"], marks=FULL),
        pytest.param("cat data/absent", ["data/absent: No such file", "--input"], marks=FULL),
    ],
)
def test_a_failure_shows_its_cause(shell, words):
    fails(*words, shell=shell, set={"identity.isa": "v2"})


@FULL
def test_a_crash_that_the_status_hides_is_noted():
    result = run(shell="./markers ready begin end abort | cat")
    assert "`markers` was killed by SIGABRT" in " ".join(result.caveats)


@pytest.mark.parametrize(
    "shell", ["./markers 20000; true", pytest.param("cat /dev/zero; true", marks=FULL)]
)
def test_running_out_of_memory_says_how_to_raise_it(shell):
    sizes = {"memory.size_mib": 64}
    fails("has 64 MiB", "--set memory.size_mib=256", shell=shell, inputs=["markers"], set=sizes)


def checked(program="markers", inputs=(), **values):
    workload = chosen_workload(None, Path(program), [], [*map(Path, inputs)])
    return choose_engine("qemu").check(resolve(workload, overrides=values))


def test_memory_is_sized_for_the_job_unless_it_is_set():
    with Path("large").open("wb") as file:
        file.truncate(3 << 30)
    Path("array.c").write_text("char array[1 << 30]; int main() { return array[0]; }")
    compile_c("array", "array.c")
    assert checked()["memory.size_mib"] == 512
    assert checked("array")["memory.size_mib"] == 2048
    assert checked(inputs=["large"])["memory.size_mib"] == 8192
    with pytest.raises(BadInputError, match=r"--set memory\.size_mib=8192"):
        job_of(checked(inputs=["large"], **{"memory.size_mib": 4096}))


def test_a_program_keeps_its_path_and_its_links():
    Path("tool/bin").mkdir(parents=True)
    Path("markers").rename("tool/bin/real")
    Path("tool/bin/alias").symlink_to("real")
    Path("current").symlink_to("tool")
    workload = checked("current/bin/alias", ["current"]).workload
    layout = host_files(workload).unpackable()
    assert workload.command == ("PATH=/usr/bin:/bin", "/work/current/bin/alias")
    assert layout.links == {
        "/work/current": "/work/tool",
        "/work/tool/bin/alias": "/work/tool/bin/real",
    }
    assert layout.files["/work/tool/bin/real"].samefile("tool/bin/real")


def test_a_version_managers_stand_in_leads_to_the_real_program(monkeypatch):
    Path("shims").mkdir()
    manager = script(
        Path("manager").absolute(), f'[ "$*" = "which tool" ] && echo {Path.cwd()}/markers'
    )
    script(Path("shims/tool"), f'exec "{manager}" exec tool "$@"')
    monkeypatch.setenv("PATH", str(Path("shims").absolute()), prepend=":")
    assert checked("tool").workload.command[1:] == (f"{Path.cwd()}/markers",)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"program": "markers", "env": {"/a": 1}}, "cannot be called '/a'"),
        ({"program": "markers", "stdin": "absent"}, "--stdin absent"),
        ({"program": "markers", "inputs": ["/proc/cpuinfo"]}, "has its own /proc/cpuinfo"),
        ({"program": "markers", "shell": "true"}, "either"),
        ({"workload": "zero-page", "env": {"A": 1}}, "go with --program"),
        ({"program": "windows"}, "Windows line ends"),
        ({"program": "plain"}, "nor a script that starts with #!"),
    ],
)
def test_what_could_not_run_is_refused(choices, cause):
    Path("windows").write_bytes(b"#!/bin/sh\r\n")
    Path("plain").write_text("true\n")
    with pytest.raises(BadInputError, match=cause):
        run(**choices)


def test_a_variable_needs_a_value():
    refused(faultfloor("run", "--shell=true", "--env=HOME"), "NAME=VALUE")


def installed(name):
    if not (path := shutil.which(name)):
        pytest.skip(f"NO {name} on this host")
    return Path(path).resolve()


@FULL
def test_python_runs_a_script():
    python = installed("python3")
    Path("sum.py").write_text("import sqlite3\nprint(*sqlite3.connect('').execute('select 6 * 7'))")
    run(program="python3", args=["sum.py"], inputs=[python.parents[1] / "lib" / python.name])
    assert output() == "(42,)\n"


@FULL
def test_node_runs_a_line():
    installed("node")
    runtime = filter(Path.is_dir, [Path("/usr/share/nodejs")])
    run(program="node", args=["-e", "setTimeout(() => console.log(6 * 7), 1)"], inputs=runtime)
    assert output() == "42\n"


@FULL
def test_java_runs_a_class():
    Path("A.java").write_text(
        "class A { public static void main(String[] a) { System.out.println(6 * 7); } }"
    )
    subprocess.run([installed("javac"), "A.java"], check=True)
    run(program="java", args=["A"], inputs=["A.class", installed("java").parents[1]])
    assert output() == "42\n"


@FULL
def test_a_go_program_reads_a_file():
    subprocess.run([installed("go"), "build", "-o", "read", HERE / "programs/read.go"], check=True)
    Path("text").write_text("12345")
    run(program="read", args=["text"])
    assert output() == "read 5\n"


def test_files_keep_their_permissions_and_times_and_a_pattern_brings_its_files():
    for name, mode in {"data/a.txt": 0o664, "data/b.txt": 0o400, "data/c.csv": 0o644}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name)
        Path(name).chmod(mode)
        os.utime(name, (0, 1_234_567_890))
    run(shell="stat -c '%n %a %Y' data/*.txt; ls data")
    kept = ["data/a.txt 664 1234567890", "data/b.txt 400 1234567890"]
    assert output().splitlines() == [*kept, "a.txt", "b.txt", "c.csv"]


@pytest.mark.parametrize(
    ("command", "is_brought"),
    [
        ("cat *", True),
        ("cat m?rker[s]", True),
        ("case x in\n a|*) true;; esac", False),
        ("echo $((2 * 3)) 'mark*' \"*\"", False),
    ],
)
def test_only_a_pattern_that_the_shell_expands_brings_files(command, is_brought):
    workload = program_workload(Path("/bin/sh"), ["-c", command], [])
    assert ("/work/markers" in workload.files) == is_brought


def test_a_whole_life_holds_the_processes_that_a_command_leaves_running():
    work = "dd if=/dev/zero of=/dev/null bs=4M count=1"
    waited, left = (run(shell=f"{work} {ending}") for ending in ("& wait", "&"))
    assert waited.faults.count > 1024
    assert left.faults.count == pytest.approx(waited.faults.count, abs=20)
    assert left.guest["minor_faults"] == pytest.approx(left.faults.count, abs=10)


def test_a_process_that_never_ends_is_named():
    fails("left `sleep` behind", shell="sleep 100 &", set={"limits.guest_seconds": 1})
