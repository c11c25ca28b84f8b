"""Encode the built-in phrases with the default SigLIP, so that no user's first run has to.

python -m scripts.vocabulary_vectors
"""

import numpy as np

from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.analysis.traits.phrases import VECTORS, vocabulary
from naim_ray.encoders.folder import PRETRAINED
from naim_ray.encoders.phrase_codes import phrase_codes

if __name__ == "__main__":
    source = PRETRAINED[TraitsConfig().model]
    vectors = phrase_codes(source, vocabulary())
    np.savez_compressed(str(VECTORS), source=source, phrases=vocabulary(), vectors=vectors.astype(np.float16))
