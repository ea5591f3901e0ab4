"""The `fntools` logger."""

from fntools._support.text import printable


def log_warning(message: str) -> None:
    import logging

    logging.getLogger("fntools").warning(printable(message))


def log_exception(message: str, error: BaseException) -> None:
    """Log `error` with its traceback, so that no text in them can steer a terminal or forge a line.

    Control characters are escaped, and each line of the traceback starts with a bar.
    """
    import logging
    import traceback

    logger = logging.getLogger("fntools")
    if logger.isEnabledFor(logging.ERROR):
        details = (type(error), error, error.__traceback__)
        record = logger.makeRecord(
            logger.name, logging.ERROR, __file__, 0, printable(message), (), details
        )
        lines = "".join(traceback.format_exception(error)).rstrip().split("\n")
        record.exc_text = "\n".join("| " + printable(line, keep="\t") for line in lines)
        logger.handle(record)
