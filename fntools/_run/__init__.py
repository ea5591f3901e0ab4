"""The run stage, and the policies around it: confirmation, cache, timeout and executors."""
