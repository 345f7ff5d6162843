"""Hands a sweep to Slurm, as job arrays that need nothing of the submitting terminal."""

import pickle
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from faultfloor.errors import BadInputError, RunFailedError, invalid
from faultfloor.processes import ANSWER_SECONDS
from faultfloor.storage import write_atomically
from faultfloor.sweep import workers
from faultfloor.sweep.driver import Sweep
from faultfloor.sweep.study import Slurm

SLURM_FOLDER, JOBS_FILE, PLAN_FILE = "slurm", "jobs.json", "plan.pickle"
DEFAULT_TASKS = 100


class Submission(BaseModel):
    format: Literal[1] = 1
    jobs: list[int] = []


def check_slurm(out: Path) -> None:
    if absent := [tool for tool in ("sbatch", "srun", "squeue") if not shutil.which(tool)]:
        raise BadInputError(f"--slurm needs Slurm's {absent[0]} on PATH")
    if strange := set(str(out.resolve())) & set("%\\'\n"):
        raise BadInputError(f"--slurm cannot write to a path with {min(strange)!r} in it: {out}")


def _load(plan: Path) -> Sweep:
    sweep: Sweep = pickle.loads(plan.read_bytes())
    return sweep


def _share(sweep: Sweep, names: list[str]) -> None:
    jobs = {job.name: job for job in sweep.plan.jobs(sweep.plan.points)}
    workers.run_jobs(map(jobs.__getitem__, names), sweep.store, sweep.space.engines, at_once=1)


def _simulate(plan: Path, names: list[str]) -> None:
    _share(_load(plan), names)


def _confirm(plan: Path, task: int, tasks: int) -> None:
    """Every task makes the same choice, so no job has to submit another."""
    sweep = _load(plan)
    jobs = sweep.plan.jobs(sweep.confirmations())
    if task == 0:
        sweep.save()
    _share(sweep, [job.name for job in jobs[task::tasks]])


def _tabulate(plan: Path) -> None:
    sweep = _load(plan)
    sweep.confirmations()
    sweep.save()


class _Chain:
    """Arrays of which each starts when the one before it has ended, however it did."""

    def __init__(self, folder: Path, options: Slurm) -> None:
        self.folder, self.options, self.submission = folder, options, Submission()

    def add(self, function: object, *arguments: list[object]) -> None:
        import submitit
        from submitit.core.utils import FailedJobError

        assert callable(function)
        jobs, executor = self.submission.jobs, submitit.SlurmExecutor(self.folder)
        executor.update_parameters(
            job_name="faultfloor",
            time=self.options.minutes,
            mem=f"{self.options.memory_mib}M",
            cpus_per_task=1,
            array_parallelism=len(arguments[0]),
            dependency=f"afterany:{jobs[-1]}" if jobs else None,
            stderr_to_stdout=True,
            use_srun=False,
            wckey=None,
            **self.options.model_dump(include={"partition", "account", "qos", "constraint"}),
        )
        try:
            first, *_ = executor.map_array(function, *arguments)
        except (FailedJobError, RuntimeError) as error:
            queued = f" These jobs are queued: {' '.join(map(str, jobs))}." if jobs else ""
            raise RunFailedError(f"Slurm refused a job: {str(error).strip()}{queued}") from error
        jobs.append(int(first.job_id.split("_")[0]))
        write_atomically(self.folder / JOBS_FILE, self.submission.model_dump_json() + "\n")


def submit(sweep: Sweep, most_tasks: int) -> list[int]:
    """Queue what is not done, and return the jobs' numbers."""
    sweep.save()
    names = [job.name for job in sweep.pending(sweep.plan.points)]
    confirm = sweep.space.study.confirm
    confirmations = confirm.front + confirm.random if confirm else 0
    parent = sweep.store.out / SLURM_FOLDER
    parent.mkdir(exist_ok=True)
    plan = pickle.dumps(sweep)
    if not names:
        confirmations = len(sweep.pending(sweep.confirmations()))
        sweep.save()
        if not confirmations:
            return []

    folder = Path(tempfile.mkdtemp(prefix="submission-", dir=parent))
    path, chain = folder / PLAN_FILE, _Chain(folder, sweep.space.study.slurm)
    folder.chmod(parent.stat().st_mode)
    path.write_bytes(plan)
    if tasks := min(most_tasks, len(names)):
        chain.add(_simulate, [path] * tasks, [names[task::tasks] for task in range(tasks)])
    if tasks := min(most_tasks, confirmations):
        chain.add(_confirm, [path] * tasks, [*range(tasks)], [tasks] * tasks)
    chain.add(_tabulate, [path])
    return chain.submission.jobs


def submitted(out: Path) -> list[int]:
    jobs = []
    for path in sorted((out / SLURM_FOLDER).glob(f"*/{JOBS_FILE}")):
        try:
            jobs += Submission.model_validate_json(path.read_bytes()).jobs
        except ValidationError as error:
            raise invalid(path, error) from None
    return sorted(jobs)


def queue_states(jobs: list[int]) -> dict[str, int] | None:
    """How many tasks of `jobs` are in each state, or None if Slurm does not answer."""
    command = ["squeue", "--noheader", "--array", "--format=%T"]
    command.append(f"--jobs={','.join(map(str, jobs))}")
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=ANSWER_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    # Slurm forgets a job some minutes after its end.
    if done.returncode and "Invalid job id" not in done.stderr:
        return None
    return dict(Counter(done.stdout.lower().split()))
