# A Ray cluster on AWS: a CPU head, and workers that start from zero as work needs them.
# Fill in the registry, subnet and instance profile, then: ray up cluster.yaml
cluster_name: naim
max_workers: 12
upscaling_speed: 1.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  # Nodes have no public address. Run `ray up` from inside the network, or through a VPN.
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: MY-REGISTRY/naim-ray:0.1.0 # built from deployments/Dockerfile
  container_name: naim
  # Ray passes --runtime=nvidia on a GPU node, which shows a container only the GPUs named here.
  run_options: ["--ulimit nofile=65536:65536", "--env NVIDIA_VISIBLE_DEVICES=all"]

# On each node, before the image is pulled. This is the login for Amazon's ECR.
initialization_commands:
  - aws ecr get-login-password --region us-east-1 | docker login --username AWS --password-stdin MY-REGISTRY

head_node_type: head
available_node_types:
  head:
    # Gateways, the coordinator and the first predictors. Two of its eight cores are left to Ray.
    resources: {CPU: 6}
    node_config:
      InstanceType: m7i.2xlarge
      <<: &node
        # Ubuntu 24.04 with Docker and NVIDIA's driver. Ray's own default is too old for CUDA 13.
        ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
        SubnetIds: [subnet-0000000000000000] # a private subnet
        IamInstanceProfile: {Name: naim-ray} # may use the bucket and the registry, and on the head start instances
        BlockDeviceMappings:
          - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6.2xlarge
      <<: *node
  cpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 16}
    node_config:
      InstanceType: c7i.4xlarge
      <<: *node

# Ray's token (`ray get-auth-token --generate`) and the service's.
file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token
  ~/.naim/token: ~/.naim/token

setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    NAIM_TOKEN=$(cat ~/.naim/token) ray start --head --port=6379 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - NAIM_TOKEN=$(cat ~/.naim/token) ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
