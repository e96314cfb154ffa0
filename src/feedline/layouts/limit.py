"""The most memory that one padded, dense or one-hot output may take."""

MAX_OUTPUT_BYTES = 2 << 30


def too_large(cause: str, shape: tuple[int, ...], size: int, remedy: str) -> ValueError:
    return ValueError(
        f"{cause}: an output of shape {list(shape)} needs {size / 2**30:,.2f} GiB, and the limit "
        f"is {MAX_OUTPUT_BYTES >> 30} GiB. {remedy}, or take fewer rows at a time."
    )
