"""Every speed figure, in one command: python -m benchmarks.speed COCO_FOLDER"""
