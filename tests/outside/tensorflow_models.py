"""Writes y = relu(x @ w + b), z = k + k in TensorFlow's formats, and models that are refused.

It runs in TensorFlow's Python, in the folder that holds weights.npz.
"""

import json
import shutil

import h5py
import keras
import numpy as np
import tensorflow as tf

W, B = (np.load("weights.npz")[name] for name in "wb")
SPECS = [tf.TensorSpec([None, 16], name="x"), tf.TensorSpec([3], tf.int32, name="k")]


def dense(name):
    layer = keras.layers.Dense(8, "relu", name=name)
    layer.build((None, 16))
    layer.set_weights([W, B])
    return layer


x, k = keras.Input((16,), name="x"), keras.Input(batch_shape=(3,), dtype="int32", name="k")
y = dense("y")(keras.layers.Dropout(0.5)(x))
z = keras.layers.Add(name="z", dtype="int32")([k, k])
for name in ("model.keras", "model.h5"):
    keras.Model([x, k], [y, z]).save(name)
keras.Model({"rows": x, "counts": k}, {"twice": z, "scores": y}).save("keyed.keras")
chain = keras.Sequential([keras.Input((16,), name="x"), dense("y")])
chain.save("chain.keras")
chain.save_weights("only.weights.h5")
chain.export("exported", verbose=False)


class Counting(tf.Module):
    """It changes a variable, and the next run must not see that."""

    def __init__(self):
        self.w, self.runs = tf.Variable(W), tf.Variable(0)

    @tf.function(input_signature=SPECS)
    def both(self, x, k):
        z = k + k + self.runs.assign_add(1) - 1
        return {"y": tf.nn.relu(x @ self.w + B), "z": z}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="words")])
    def shout(self, words):
        return {"loud": tf.strings.upper(words), "all": tf.strings.reduce_join(words)}


module = Counting()
tf.saved_model.save(module, "saved", {"serving_default": module.both, "shout": module.shout})
tf.saved_model.save(module, "only", {"both": module.both})
tf.saved_model.save(module, "several", {"both": module.both, "shout": module.shout})
module.w.assign(-W)
tf.saved_model.save(module, "negated", {"serving_default": module.both, "shout": module.shout})
shutil.copy("saved/saved_model.pb", "negated")

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    fed = tf.compat.v1.placeholder(tf.float32, [None, 16])
    result = tf.nn.relu(fed @ tf.compat.v1.get_variable("w", initializer=W) + B)
    session.run(tf.compat.v1.global_variables_initializer())
    tf.compat.v1.saved_model.simple_save(session, "first", {"x": fed}, {"y": result})


class Own(keras.layers.Layer):
    def call(self, x):
        return x


marking = keras.layers.Lambda(lambda x: (open("ran", "w").close(), x)[1], (16,), name="marks")  # noqa: PTH123, SIM115
for suffix in ("keras", "h5"):
    keras.Model(x, keras.Sequential([marking])(x)).save(f"lambda.{suffix}")
    keras.Model(x, Own()(x)).save(f"own.{suffix}")

keras.Model(x, marking(x)).save("lambda2.h5")
with h5py.File("lambda2.h5", "r+") as file:  # As Keras 2 wrote it.
    config = json.loads(file.attrs["model_config"])
    layer = config["config"]["layers"][1]["config"]
    layer |= {"function": [layer["function"]["config"]["code"], None, None]}
    file.attrs["model_config"] = json.dumps(config)
