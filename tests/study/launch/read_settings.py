"""Usage: read_settings.py LAUNCHES.json READINGS.json

Hands each launch to Megatron's or DeepSpeed's own parser and validation, and writes what the framework understood, or
its refusal. No GPU is used: the frameworks are told what GPU they have, and the other ranks are make-believe.
"""

import argparse
import functools
import json
import os
import shlex
import sys
import traceback
import typing
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import typing_extensions
from packaging.version import Version
from torch.testing._internal.distributed.fake_pg import FakeStore

Json = dict[str, Any]

# The recipe leaves these to the user. The last is needed only here, where Transformer Engine is absent.
USERS_OPTIONS = "--mock-data --tokenizer-type NullTokenizer --lr 1e-4 --train-iters 10 --eval-iters 0 --no-rope-fusion"


@functools.cache
def megatron_parser() -> Any:
    """Megatron takes longer to build its parser than to check a launch."""
    from megatron.training.arguments import add_megatron_arguments

    return add_megatron_arguments(argparse.ArgumentParser(allow_abbrev=False))


def read_megatron(launch: Json) -> Json:
    from megatron.core.parallel_state import RankGenerator
    from megatron.core.transformer.transformer_block import get_num_layers_to_build
    from megatron.training import argument_utils, arguments

    gpu = SimpleNamespace(major=launch["compute_capability"], minor=0)
    with (
        mock.patch("sys.argv", ["pretrain", *shlex.split(" ".join([USERS_OPTIONS, *launch["arguments"]]))]),
        mock.patch.object(arguments, "add_megatron_arguments", return_value=megatron_parser()),
        mock.patch("megatron.core.utils.get_te_version", return_value=Version("2.20")),
        mock.patch("torch.cuda.get_device_properties", return_value=gpu),
        mock.patch("torch.cuda.get_device_capability", return_value=(gpu.major, gpu.minor)),
    ):
        args = arguments.validate_args(arguments.parse_args())
        settings = argument_utils.pretrain_cfg_container_from_args(args)
        settings.validate()
        settings.finalize()
    model = settings.model.transformer
    tp, cp, pp = model.tensor_model_parallel_size, model.context_parallel_size, model.pipeline_model_parallel_size
    chunks = model.virtual_pipeline_model_parallel_size
    ranks = RankGenerator(tp=tp, ep=1, dp=args.data_parallel_size, pp=pp, cp=cp, order="tp-cp-ep-dp-pp")

    def layers_of(stage: int, chunk: int) -> Any:
        with mock.patch.multiple(
            "megatron.core.parallel_state",
            get_pipeline_model_parallel_rank=lambda: stage,
            get_virtual_pipeline_model_parallel_world_size=lambda: chunks,
        ):
            return get_num_layers_to_build(model, chunk if chunks else None, stage)

    return {
        "dp": args.data_parallel_size,
        "global_batch": args.global_batch_size,
        "zero": int(settings.ddp.use_distributed_optimizer),
        "weight_bytes": model.params_dtype.itemsize,
        "gradient_bytes": 4 if settings.ddp.grad_reduce_in_fp32 else model.params_dtype.itemsize,
        "replicas": ranks.get_ranks("tp-cp-pp"),
        "layers": model.num_layers,
        "hidden": model.hidden_size,
        "heads": model.num_attention_heads,
        "kv_heads": model.num_query_groups,
        "head_dim": model.kv_channels,
        "ffn": model.moe_ffn_hidden_size or model.ffn_hidden_size,
        "gated": model.gated_linear_unit,
        "experts": model.num_moe_experts or 0,
        "tied": settings.model.share_embeddings_and_output_weights,
        "ep": model.expert_model_parallel_size,
        "sequence_parallel": model.sequence_parallel,
        "recompute": model.recompute_granularity or "none",
        "overlap_dp": settings.ddp.overlap_grad_reduce,
        "chunk_layers": [layers_of(stage, chunk) for chunk in range(chunks or 1) for stage in range(pp)],
    }


def read_deepspeed(launch: Json) -> Json:
    import deepspeed
    from deepspeed.runtime.pipe.topology import PipelineParallelGrid, PipeModelDataParallelTopology

    topology = PipeModelDataParallelTopology(num_pp=launch["pp"], num_mp=launch["tp"], num_dp=launch["dp"])
    torch.distributed.init_process_group("fake", rank=0, world_size=topology.world_size(), store=FakeStore())
    with ExitStack() as patches:
        patches.callback(torch.distributed.destroy_process_group)
        # DeepSpeed keeps its groups in globals, which would outlive this launch.
        for name in ("comm.comm.cdb", "utils.groups._WORLD_GROUP", "utils.groups.mpu"):
            patches.enter_context(mock.patch(f"deepspeed.{name}", None))
        # On a CPU it would compile a library for shared memory, and refuse fp16.
        patches.enter_context(mock.patch("deepspeed.comm.torch.build_shm_op", return_value=None))
        patches.enter_context(mock.patch.object(deepspeed.get_accelerator(), "is_fp16_supported", return_value=True))
        deepspeed.init_distributed()
        layers = [torch.nn.Linear(64, 64) for _ in range(launch["pp"])]
        pipelined = launch["pp"] > 1
        model = deepspeed.PipelineModule(layers, topology=topology) if pipelined else layers[0]
        grid = PipelineParallelGrid(topology) if launch["tp"] > 1 and not pipelined else None
        weights = model.parameters()
        optimizer = torch.optim.SGD(weights, momentum=0.9) if launch["sgd"] else torch.optim.AdamW(weights)
        engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, mpu=grid, config=launch["config"])
        weight_type, gradient_type = engine.get_data_types()
        return {
            "dp": engine.dp_world_size,
            "global_batch": engine.train_batch_size(),
            "zero": int(engine.zero_optimization_stage()),
            "weight_bytes": weight_type.itemsize,
            "gradient_bytes": gradient_type.itemsize,
            "replicas": [topology.filter_match(data=replica) for replica in range(launch["dp"])],
            "overlap_dp": engine.zero_overlap_comm(),
            "reduced_bytes": engine.communication_data_type.itemsize,
        }


def read(launch: Json) -> Json:
    environment = launch["environment"] | {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": str(launch["ranks"])}
    try:
        with mock.patch.dict(os.environ, environment):
            return read_megatron(launch) if "arguments" in launch else read_deepspeed(launch)
    except (Exception, SystemExit):
        return {"refusal": traceback.format_exc(limit=-2)}


def main() -> None:
    # Megatron asks for Python 3.12, of which it uses only this decorator.
    vars(typing).setdefault("override", typing_extensions.override)
    os.environ["DS_ACCELERATOR"] = "cpu"
    os.environ.pop("CUDA_DEVICE_MAX_CONNECTIONS", None)
    launches = json.loads(Path(sys.argv[1]).read_text())
    Path(sys.argv[2]).write_text(json.dumps([read(launch) for launch in launches]))


if __name__ == "__main__":
    main()
