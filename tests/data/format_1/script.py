def execute(args):
    return args["n"] * 2


def double(n):
    return n * 2
