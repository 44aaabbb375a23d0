"""Models whose weights the user supplies or asks for: YOLO, MoveNet, ViTPose and files of no known make."""
