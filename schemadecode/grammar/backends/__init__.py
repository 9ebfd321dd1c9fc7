"""The engines that compute token masks, and the writers of their grammars."""
