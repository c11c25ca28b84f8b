# One image for the head, the workers and jobs. From the repository's root:
#   docker build -f deployments/Dockerfile -t naim-ray:0.1.0 .
# CUDA and cuDNN come with the Python packages. A GPU node needs only a driver for CUDA 13.
FROM python:3.11-slim-bookworm

# KubeRay's probes use wget, and Ray's cluster launcher uses rsync and ssh. torch.compile needs a compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 ray

WORKDIR /opt/naim
COPY pyproject.toml requirements.lock README.md LICENSE ./
# Bytecode makes each Ray worker start three times as fast.
RUN pip install --no-cache-dir "$(grep '^uv==' requirements.lock)" \
    && uv pip install --system --no-cache --compile-bytecode \
        --constraint requirements.lock --requirement pyproject.toml --extra faces --extra mlflow
COPY naim_ray naim_ray
COPY jobs jobs
COPY deployments deployments
COPY scripts/licences.py scripts/
RUN uv pip install --system --no-cache --compile-bytecode --no-deps . \
    && python scripts/licences.py > THIRD_PARTY.md

# `ray up` puts its files in HOME. GKE mounts the NVIDIA driver under /usr/local/nvidia.
ENV HOME=/home/ray \
    PATH=$PATH:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled:// \
    ORT_DISABLE_TELEMETRY=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    RAY_AUTH_MODE=token \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
