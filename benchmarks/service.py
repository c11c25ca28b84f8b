"""Predictions a second with an image: `naim serve` beside a plain Serve deployment, on the same cores.

python -m benchmarks.service PHOTOS [--encoders gpu-64,dinov2-small] [--peers plain,threaded,proxied] [--overload]

The servers run one after another, since even an idle Ray takes some of the cores.
A preset's weights are untrained, which costs the same.
"""

import argparse
import base64
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.report import print_table
from benchmarks.service_rig import Call, Server, free_port, load, naim_serve
from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.architecture.saving import save_autoencoder
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.designs.registry import all_presets
from naim_ray.autoencoder.presets import resolve
from naim_ray.data.images.decoding import SUFFIXES
from naim_ray.estimators import NAIMRegressor

PHOTOS = 96


def make_model(encoder: str, photos: list[Path], folder: Path) -> list[dict]:
    """Save a model of five columns and a photo in `folder/model`, and return a request for each photo."""
    if encoder in all_presets():
        recipe = resolve(AutoencoderConfig(preset=encoder), gpus=0)
        encoder = str(folder / "autoencoder")
        save_autoencoder(*build_networks(recipe), recipe, encoder, description="untrained", terms=None)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((len(photos), 4)), columns=list("abcd"))
    frame["kind"] = rng.choice(list("xyz"), len(frame))
    y = frame[list("abcd")].sum(axis=1) + (frame["kind"] == "x")
    frame["photo"] = [photo.read_bytes() for photo in photos]
    NAIMRegressor(image="photo", autoencoder=encoder).fit(frame, y).save(folder / "model")
    return [
        {"rows": [row | {"photo": base64.b64encode(row["photo"]).decode()}]}
        for row in frame.to_dict("records")
    ]


def cpu_seconds(server: Server) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in server.processes())


def predictions(calls: list[Call]) -> dict[int, float]:
    assert {call.status for call in calls} == {200}
    return {call.index: json.loads(call.body)["predictions"][0]["prediction"] for call in calls}


def measure(server: Server, bodies: list[dict], args: argparse.Namespace) -> tuple[float, np.ndarray]:
    """Return the first body's answer, and each round's predictions per second, p95 latency and CPU time in ms."""
    first, rounds = predictions(load(server.port, bodies, args.clients, 3))[0], []
    for _ in range(args.rounds):
        cpu, began = cpu_seconds(server), time.perf_counter()
        calls = load(server.port, bodies, args.clients, args.seconds)
        rate = len(calls) / (time.perf_counter() - began)
        assert predictions(calls)
        p95 = np.quantile([call.seconds for call in calls], 0.95)
        rounds.append([rate, 1000 * p95, 1000 * (cpu_seconds(server) - cpu) / len(calls)])
    return first, np.array(rounds)


def overload(server: Server, bodies: list[dict], capacity: float, seconds: int) -> None:
    """Send three bursts at ten times `capacity`, and then one at half of it."""
    lines = []
    for times in (10, 10, 10, 0.5):
        began = time.perf_counter()
        calls = load(server.port, bodies, 800, seconds, rate=times * capacity)
        took = time.perf_counter() - began
        assert {call.status for call in calls} <= {200, 429}
        answered, refused = ([1000 * c.seconds for c in calls if c.status == each] for each in (200, 429))
        waits = [
            f"{np.median(ms):.0f} / {np.quantile(ms, 0.99):.0f}" if ms else "" for ms in (answered, refused)
        ]
        rates = (len(calls) / seconds, len(answered) / took, server.memory() / 1e6)
        lines.append([times, *(f"{each:.0f}" for each in rates), *waits])
    heads = ["Times capacity", "Sent a second", "Answered a second", "Memory, MB"]
    print_table([*heads, "Answers, median / p99 ms", "Refusals, median / p99 ms"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of photos")
    parser.add_argument("--encoders", default="gpu-64,dinov2-small", help="presets, names or folders")
    parser.add_argument(
        "--dinov2", default="dinov2-small", help="the peer's DINOv2: a name or a Hugging Face folder"
    )
    parser.add_argument("--peers", default="plain")
    parser.add_argument("--overload", action="store_true", help="also send ten times the measured load")
    for name, default in (("clients", 32), ("seconds", 8), ("rounds", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    photos = sorted(path for path in args.photos.rglob("*") if path.suffix.lower() in SUFFIXES)[:PHOTOS]
    cores, lines = len(os.sched_getaffinity(0)), []
    for encoder in args.encoders.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            bodies = make_model(encoder, photos, folder)
            settings = {"predictor": {"min_replicas": cores, "max_replicas": cores}}
            servers = {"naim serve": naim_serve(folder / "model", folder, settings)}
            for peer in args.peers.split(","):
                words = [peer, folder / "model", args.dinov2, port := free_port(), cores]
                servers[peer] = Server(
                    [sys.executable, "-m", "benchmarks.service_peer", *words], port, folder / peer
                )
            answers, found = {}, {}
            for name, server in servers.items():
                with server:
                    answers[name], found[name] = measure(server, bodies, args)
                    if args.overload and name == "naim serve":
                        print(f"{encoder}:")
                        overload(server, bodies, float(np.median(found[name][:, 0])), args.seconds)
        assert np.ptp(list(answers.values())) < 1e-3, "The servers do not run the same model."
        plain = np.median(found.get("plain", found["naim serve"])[:, 0])
        for name, rounds in found.items():
            medians = np.median(rounds, axis=0)
            lines.append([encoder, name, *(f"{each:.1f}" for each in (*medians, medians[0] / plain))])
    print_table(["Encoder", "Server", "A second", "p95, ms", "CPU ms each", "Times plain"], lines)


if __name__ == "__main__":
    main()
