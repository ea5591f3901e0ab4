from fntools import tool


def result_of(value, **changes):
    return tool(lambda: value, name="f").replace(**changes).call()
