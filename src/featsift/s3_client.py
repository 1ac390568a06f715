"""The S3 client, and what its errors mean. Importing this module needs the `s3` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import s3fs
from botocore import exceptions

from featsift.errors import InputError, printable, quoted


@contextmanager
def file_system(url: str) -> Iterator[Any]:
    try:
        # Other processes write here too, so a cached listing could be out of date.
        yield s3fs.S3FileSystem(use_listings_cache=False)
    except (PermissionError, exceptions.NoCredentialsError, exceptions.ProfileNotFound) as error:
        why = printable(str(error)).rstrip(".")
        raise InputError(
            f"{quoted(url)} is refused: {why}. Check the AWS credentials and their permissions."
        ) from error
    except exceptions.BotoCoreError as error:
        raise OSError(f"{quoted(url)} cannot be reached: {printable(str(error))}") from error
