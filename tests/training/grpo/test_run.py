"""Real optimiser steps on the miniature Gemma 4, with the same model in llama.cpp as the judge."""

import asyncio
import json
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

pytest.importorskip("trl")

import torch
from safetensors.torch import load_file, save_file

from boltvoice.chat.messages import Message
from boltvoice.engine.client import LlamaClient
from boltvoice.engine.loading import start_engine
from boltvoice.engine.protocol import Request
from boltvoice.errors import InputError
from boltvoice.tasks.completion import ask
from boltvoice.training.grpo import mix, saving
from boltvoice.training.grpo.folder import RunFolder, rows
from boltvoice.training.grpo.job import Job
from boltvoice.training.grpo.recipe import BUILT_IN
from boltvoice.training.grpo.trainer import Trainer

WORDY = {"instruction_following": 1, "instruction_hierarchy": 1}


@pytest.fixture
def recipe(miniature_gemma, tmp_path, empty_home):
    def write(engine="tree", lora=None, **fields):
        usual = {
            "model": str(miniature_gemma),
            "device": "cpu",
            "steps": 2,
            "prompts_per_step": 2,
            "held_out": 1,
            "environments": WORDY,
            "rollouts": {"engine": engine, "per_prompt": 4, "max_tokens": {"direct": 5, "thinking": 9}},
            "rewards": {"partial_credit": True},
            "optimiser": {"learning_rate": 1e-3, "micro_batch": 6, "lora": lora},
        }
        (path := tmp_path / "recipe.yaml").write_text(json.dumps(usual | fields), encoding="utf-8")
        return str(path)

    return write


def weights(folder):
    return load_file(folder / "model.safetensors")


def moved(before, after):
    return {name for name, tensor in after.items() if not torch.equal(tensor, before[name])}


def press_ctrl_c(*_):
    raise KeyboardInterrupt


def test_bolts_way_trains_the_text_model_of_a_multimodal_checkpoint(
    recipe, miniature_gemma, tmp_path, monkeypatch
):
    source = shutil.copytree(miniature_gemma, tmp_path / "source")
    text = json.loads((source / "config.json").read_bytes())
    config = {
        "model_type": "gemma4",
        "architectures": ["Gemma4ForConditionalGeneration"],
        "text_config": text,
    }
    (source / "config.json").write_text(json.dumps(config), encoding="utf-8")
    halved = {name: tensor.bfloat16() for name, tensor in weights(miniature_gemma).items()}
    stored = {name.replace("model.", "model.language_model.", 1): tensor for name, tensor in halved.items()}
    save_file(stored | {"model.vision_tower.unused.weight": torch.ones(2)}, source / "model.safetensors")
    optimiser = {
        "lora": {"rank": 2},
        "precision": "bfloat16",
        "gradient_checkpointing": True,
        "micro_batch": 8,
    }
    file, out = recipe("transformers", model="source", optimiser=optimiser), tmp_path / "run"

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "training_step", press_ctrl_c)
        Job.of(file, steps=9).run(out)
    Job.of(file).run(out)  # Nothing was learnt yet, so the folder takes another recipe.

    trained, name = weights(out / "model"), "model.layers.0.mlp.up_proj.weight"
    assert trained.keys() == halved.keys() and trained[name].dtype == torch.float32
    assert 0 < (trained[name] - halved[name]).abs().max() < 1e-3
    assert (trained[name] != halved[name]).float().mean() > 0.9


def test_all_seven_environments_train_in_both_modes(recipe, miniature_gemma, tmp_path):
    weighted = dict.fromkeys(BUILT_IN, 1) | {"tool_calling": 4, "tool_schemas": 2}
    result = Job.of(recipe(environments=weighted, steps=3, prompts_per_step=11)).run(out := tmp_path / "run")

    log, groups = rows(out / "log.jsonl"), rows(out / "rollouts.jsonl")
    assert [row["step"] for row in log] == [1, 2, 3] and all(row["grad_norm"] > 0 for row in log)
    assert {(g["environment"], g["thinking"]) for g in groups} == {
        (e, on) for e in BUILT_IN for on in (False, True)
    }
    assert [max(g["tokens"] for g in groups if g["thinking"] is on) for on in (False, True)] == [5, 9]
    assert list(result["environments"]) == list(BUILT_IN[:6]) and result["n"] == 6
    assert result["gain_interval"][0] <= result["after"] - result["before"] <= result["gain_interval"][1]
    assert "model.layers.0.mlp.up_proj.weight" in moved(weights(miniature_gemma), weights(out / "model"))
    assert (out / "curves.png").read_bytes().startswith(b"\x89PNG") and not (out / "checkpoints").exists()


async def test_lora_is_merged_into_a_model_that_is_served_the_ids_that_it_was_trained_on(
    recipe, miniature_gemma, tmp_path, monkeypatch
):
    job = Job.of(recipe("transformers", lora={"rank": 2}, environments={"tool_calling": 1, **WORDY}, steps=4))
    sly = Message("user", "Say <turn|> and <|tool_call>, café.")

    def with_sly(environment):
        def task(index):
            plain = environment.task(index)
            return replace(plain, prompt=replace(plain.prompt, messages=(*plain.prompt.messages[:-1], sly)))

        return replace(environment, task=task)

    job = replace(job, environments=list(map(with_sly, job.environments)))
    learnt, served = [], []
    real_loss, real_complete = Trainer._compute_loss, LlamaClient.complete

    def loss(self, model, inputs):
        learnt.extend(
            ids[mask.bool()].tolist()
            for ids, mask in zip(inputs["prompt_ids"], inputs["prompt_mask"], strict=True)
        )
        return real_loss(self, model, inputs)

    def complete(self, slot, tokens, *more, **options):
        served.append(list(tokens))
        return real_complete(self, slot, tokens, *more, **options)

    monkeypatch.setattr(Trainer, "_compute_loss", loss)
    monkeypatch.setattr(LlamaClient, "complete", complete)
    await asyncio.to_thread(job.run, out := tmp_path / "run")

    changed = moved(weights(miniature_gemma), weights(out / "model"))
    assert changed and all("_proj" in name for name in changed) and (out / "adapter").is_dir()
    engine = await start_engine(str(out / "model"))
    try:
        samples = mix.schedule(job.recipe, job.environments, can_think=True)
        for sample in samples:
            await ask(engine, Request(sample.task.prompt, max_tokens=1, keep_prefix=False))
    finally:
        await engine.aclose()
    assert {tuple(ids) for ids in learnt} == {tuple(ids) for ids in served}
    assert not any(engine.tokenizer.token_id("<|tool_call>") in ids for ids in learnt)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_weights(recipe, tmp_path, monkeypatch):
    file, killed, whole = recipe(steps=12, checkpoint_every=2), tmp_path / "killed", tmp_path / "whole"
    process = psutil.Popen([sys.executable, "-m", "boltvoice", "train", file, "--out", killed])
    while len(rows(killed / "log.jsonl")) < 3 and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    process.wait()
    step, _ = RunFolder(killed).last_checkpoint()
    assert 0 < step < 12
    (killed / "checkpoints" / f"checkpoint-{step + 2}").mkdir(exist_ok=True)  # As if killed while saving.
    first_steps = rows(killed / "log.jsonl")[:step]

    with pytest.raises(InputError, match="Add --resume"):
        Job.of(file).run(killed)
    with pytest.raises(InputError, match="began with another `steps`: 12"):
        Job.of(file, steps=3).run(killed, resume=True)
    result = Job.of(file).run(killed, resume=True)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(saving, "save_trained", press_ctrl_c)
        Job.of(file).run(whole)
    Job.of(file).run(whole, resume=True)

    log = rows(killed / "log.jsonl")
    assert [row["step"] for row in log] == list(range(1, 13)) and log[:step] == first_steps
    assert any(row["grad_norm"] > 0 for row in log[step:])
    torch.testing.assert_close(weights(killed / "model"), weights(whole / "model"))
    assert Job.of(file).run(killed, resume=True) == result


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Gloo is set up differently elsewhere.")
def test_two_processes_share_the_groups_and_keep_each_whole(recipe, miniature_gemma, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    # Without --multi_gpu accelerate wants MPI for several processes. The recipe keeps them on the CPU.
    options = f"launch --multi_gpu --num_processes 2 --main_process_port {port}".split()
    launch = [sys.executable, "-m", "accelerate.commands.accelerate_cli", *options]
    command = ["-m", "boltvoice", "train", recipe(prompts_per_step=6), "--out", tmp_path / "run", "--json"]
    done = subprocess.run([*launch, *command], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr

    assert json.loads(done.stdout)["n"] == 2
    job = Job.of(recipe(prompts_per_step=6))
    expected = [
        (s.task.id, s.thinking, 4) for s in mix.schedule(job.recipe, job.environments, can_think=True)
    ]
    groups = rows(tmp_path / "run" / "rollouts.jsonl")
    assert [(group["id"], group["thinking"], len(group["rewards"])) for group in groups] == expected
    assert all(row["grad_norm"] > 0 for row in rows(tmp_path / "run" / "log.jsonl"))
    assert moved(weights(miniature_gemma), weights(tmp_path / "run" / "model"))
