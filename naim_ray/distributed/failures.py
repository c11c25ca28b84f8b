"""Telling which of a worker's errors are final. A restart would meet them again, so the user gets them at once."""

import errno

from naim_ray.errors import InputError


def is_final(error: BaseException) -> bool:
    lasting = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS)
    return isinstance(error, InputError) or (isinstance(error, OSError) and error.errno in lasting)
