"""verify, diff, pin and prune."""

import json
import os
import shutil

import polars as pl
import pytest


def edit(file, change):
    document = json.loads(file.read_text())
    change(document)
    file.write_text(json.dumps(document))


def test_every_kind_of_manifest_verifies_and_a_run_folder_stands_alone(job, cli):
    job.run()
    folder = job.folder(job.run(**{"steps.variance.materialize": True}))
    for location in job.out, job.out / "manifest.json", *folder.rglob("manifest.json"):
        assert cli("verify", location)[0] == 0
    alone = shutil.copytree(folder, job.home / "alone")
    shutil.rmtree(job.out)
    assert cli("verify", alone)[1].endswith("is sound: 7 files checked\n")


def test_verify_names_every_fault(job, cli):
    folder = job.folder(job.run())
    (folder / "features.parquet").write_bytes((folder / "features.parquet").read_bytes()[:-1] + b"2")
    (folder / "02-variance/scores.parquet").unlink()
    (folder / "03-pearson/scores.parquet").unlink()
    os.mkfifo(folder / "03-pearson/scores.parquet")
    status, _, errors = cli("verify", job.out)
    assert status == 2
    assert 'features.parquet" has changed' in errors
    assert errors.count('scores.parquet" is missing') == 2


def test_verify_sees_an_edited_manifest(job, cli):
    folder = job.folder(job.run())
    edit(job.out / "manifest.json", lambda document: document["dropped"].clear())
    assert 'differs from its run\'s own manifest in "dropped"' in cli("verify", job.out)[2]
    edit(job.out / "manifest.json", lambda document: document["artifacts"].pop("features"))
    assert 'in "dropped", "artifacts"' in cli("verify", job.out)[2]
    edit(folder / "manifest.json", lambda document: document["outputs"].pop())
    assert "but the manifest promises" in cli("verify", folder)[2]


@pytest.mark.parametrize(
    "path", ["../data.parquet", "runs/../../data.parquet", "{home}/data.parquet", "a\0", "s3://b/k"]
)
def test_a_path_that_leads_out_of_the_folder_is_not_followed(job, cli, path):
    job.run()
    path = path.format(home=job.home)
    edit(job.out / "manifest.json", lambda document: document["steps"][1]["artifacts"]["scores"].update(path=path))
    status, _, errors = cli("verify", job.out)
    assert status == 2 and "is not a path within" in errors
    assert cli("explain", job.out, "x00")[0] == 0


def test_diff_tells_what_came_and_went_and_why(job, cli):
    before = job.folder(job.run(2))
    gappy = pl.when(pl.col("id") % 2 == 0).then("x05")
    job.frame.drop("x00").with_columns(x04=pl.col("x04") + 3, x05=gappy, z=1).head(390).write_parquet(job.data)
    job.run(3, **{"columns.keep": ["x03"]})
    found = json.loads(cli("diff", before, job.out, "--json")[1])
    assert (list(found["added"]), list(found["removed"]), found["change"]) == (["x02", "x03"], ["x00"], 0.75)
    assert found["added"]["x02"]["before"]["step"] == "pearson"
    assert found["removed"]["x00"]["after"]["fate"] == "absent"
    assert list(found["spec"]) == ["columns.keep", "steps.pearson.k"]
    assert list(found["data"]) == ["rows", "fingerprint"]
    columns = {name: list(changes) for name, changes in found["columns"].items()}
    assert columns == {"x00": ["present"], "x04": ["mean"], "x05": ["missing"], "z": ["present"]}
    status, said, _ = cli("diff", before, job.out)
    assert status == 0
    for line in '+ "x02"', "was dropped by pearson", "rows 400 -> 390", 'column "x00": gone', "steps.pearson.k 2 -> 3":
        assert line in said


def test_diff_quotes_the_step_that_the_runs_disagree_on(job, cli):
    def folder(k):
        return job.folder(job.run(steps=[{"method": "pearson", "k": k}, {"method": "variance"}]))

    move = json.loads(cli("diff", folder(2), folder(3), "--json")[1])["added"]["x02"]
    assert [(side["fate"], side["step"]) for side in move.values()] == [("dropped", "pearson"), ("kept", "pearson")]


def test_apply_never_writes_into_a_runs_folder(job, cli):
    features = job.folder(job.run()) / "features.parquet"
    assert "inside a run's folder" in cli("apply", job.out, job.data, "--output", features)[2]
    assert cli("apply", job.out, job.data, "--output", job.data / "new.parquet")[0] == 2
    assert cli("verify", job.out)[0] == 0


def test_diff_needs_only_the_manifests(job, cli):
    lone = shutil.copy(job.folder(job.run()) / "manifest.json", job.home / "lone.json")
    job.run()
    assert cli("diff", lone, job.out)[1].count("no change") == 5


def test_prune_spares_the_published_the_pinned_the_running_and_the_newest(job, cli):
    published, pinned, unpinned, old = (job.run(k) for k in (1, 2, 3, 4))
    running, recent = job.fitted(5), job.run(6)
    content = (job.folder(pinned) / "manifest.json").read_bytes()
    assert cli("pin", job.folder(pinned) / "03-pearson")[0] == cli("pin", job.folder(unpinned))[0] == 0
    assert cli("pin", job.folder(unpinned), "--remove")[0] == cli("publish", job.folder(published))[0] == 0
    status, said, _ = cli("prune", job.out, "--keep", 1)
    assert status == 0 and f"removed {old.run_id}  old" in said
    assert job.run_ids == [run.run_id for run in (published, pinned, running, recent)]
    assert (job.folder(pinned) / "manifest.json").read_bytes() == content
    assert len(list((job.out / ".cache").iterdir())) == 5
    assert all(cli("verify", job.folder(run))[0] == 0 for run in (published, pinned, recent))


def test_prune_removes_only_run_folders_and_follows_no_links(job, cli):
    old, outside = job.run(), shutil.copytree(job.out, job.home / "outside")
    job.run()
    (job.folder(old) / "link").symlink_to(outside)
    others = [job.out / "runs" / name for name in ("notes", "20200101T000000000000Z-aaaa")]
    for folder in others:
        folder.mkdir()
        (folder / "mine.txt").touch()
    link = job.out / "runs" / "20200101T000000000000Z-bbbb"
    link.symlink_to(outside / "runs" / old.run_id)
    assert cli("prune", job.out, "--keep", 0)[1].endswith("1 run removed, 1 kept\n")
    assert link.is_symlink() and all((folder / "mine.txt").exists() for folder in others)
    assert cli("verify", outside)[0] == 0


def test_prune_refuses_what_is_not_an_output(job, cli):
    job.run()
    (job.home / "runs" / "other").mkdir(parents=True)
    for arguments in (job.home, "--keep", 1), ("nowhere", "--keep", 1), (job.out, "--keep", -1):
        assert cli("prune", *arguments)[0] == 2
    assert not (job.home / ".lock").exists()


def test_a_run_that_is_pruned_as_it_is_verified_is_not_published(job, cli, monkeypatch):
    old, new = job.run(1), job.run(2)
    monkeypatch.setattr("featsift.store.published.verify", lambda _: cli("prune", job.out, "--keep", 0))
    assert "was pruned just now" in cli("publish", job.folder(old))[2]
    assert job.published.run_id == new.run_id
