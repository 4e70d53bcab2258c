"""The `.tflite` file: its flatbuffer, voting graph and metadata. Export and runtime share it."""
