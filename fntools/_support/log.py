"""The `fntools` logger."""

from fntools._support.text import printable


def log_exception(message: str, error: BaseException) -> None:
    """Log `error` with its traceback. What a model wrote into it cannot steer a terminal."""
    import logging
    import traceback

    logger = logging.getLogger("fntools")
    if logger.isEnabledFor(logging.ERROR):
        details = (type(error), error, error.__traceback__)
        record = logger.makeRecord(
            logger.name, logging.ERROR, __file__, 0, printable(message), (), details
        )
        record.exc_text = printable(
            "".join(traceback.format_exception(error)).rstrip(), keep="\n\t"
        )
        logger.handle(record)
