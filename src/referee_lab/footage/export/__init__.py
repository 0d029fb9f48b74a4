"""Writes chosen episodes, whole or trimmed, as a LeRobot v3.0 dataset.

lerobot's own tools renumber tasks, drop what they do not know, encode video again and cannot trim.
So rows and video packets are copied here, and the tests open the result in lerobot.
"""
