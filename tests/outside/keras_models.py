"""Writes a small Keras model in each of its forms, and what Keras gives for it: FOLDER"""

import os
import sys

import keras
import numpy as np
import tensorflow as tf
from keras import layers

os.chdir(sys.argv[1])
keras.utils.set_random_seed(0)
# The names sort against their order, and the two inputs have one shape.
after, before = (keras.Input((None, None, 3), name=name) for name in ("now", "earlier"))
hidden = layers.Conv2D(8, 3, padding="same")(after - 2 * before)
hidden = layers.GlobalAveragePooling2D()(layers.ReLU()(layers.BatchNormalization()(hidden)))
heads = [layers.Dense(5, kind, name=name)(hidden) for name, kind in (("z", "softmax"), ("a", None))]
model = keras.Model([after, before], heads)
model.save("pair.keras")
model.export("pair", verbose=False)

image = keras.Input((16, 16, 3), name="image")
hidden = layers.Flatten()(layers.MaxPool2D()(layers.Conv2D(8, 3, activation="relu")(image)))
model = keras.Model(image, layers.Dense(5, "softmax", name="scores")(hidden))
model.save("small.h5")
images = np.random.default_rng(0).uniform(-1, 1, (20, 16, 16, 3)).astype(np.float32)
np.savez("small.npz", image=images)
np.save("small.npy", model(images))

model.export("small", verbose=False)
converter = tf.lite.TFLiteConverter.from_saved_model("small")
with open("small.tflite", "wb") as file:  # noqa: PTH123
    file.write(converter.convert())
converter.optimizations = [tf.lite.Optimize.DEFAULT]
converter.representative_dataset = lambda: ([one[None]] for one in images)
converter.inference_input_type = converter.inference_output_type = tf.int8
with open("int8.tflite", "wb") as file:  # noqa: PTH123
    file.write(converter.convert())
