"""Token masks: the graph written as a grammar, and the engines that run it."""
