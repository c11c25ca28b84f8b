from naim_ray.serve.config import ServeConfig
from naim_ray.serve.releases import Releases
from naim_ray.serve.startup import begin_rollout, install


def test_a_second_cluster_changes_the_firsts_model_only_once_it_is_healthy_and_only_once(tiny, tmp_path):
    config, releases = ServeConfig(model=str(tiny.model), state=str(tmp_path)), Releases(str(tmp_path))
    live = begin_rollout(config)
    releases.complete(live)
    new = begin_rollout(config.replace(model=str(tiny.other_model)))
    assert releases.served(live) == live.release != new.release == releases.served(new)
    assert not releases.unused([])
    releases.complete(new)
    assert releases.served(live) == releases.served(new) == new.release

    rolled = install(config.replace(model=str(tiny.plain_model)))
    releases.complete(new)
    assert releases.served(live) == releases.served(new) == rolled
