// Runs MoveNet's TF.js graph on 192 x 192 pictures from standard input. See makers.py.
const fs = require("fs");
const tf = require("@tensorflow/tfjs-core");
const { loadGraphModel } = require("@tensorflow/tfjs-converter");
require("@tensorflow/tfjs-backend-wasm");

async function main(topology, weights) {
  await tf.setBackend("wasm");
  const { modelTopology, weightsManifest } = JSON.parse(fs.readFileSync(topology));
  const weightData = new Uint8Array(fs.readFileSync(weights)).buffer;
  const model = await loadGraphModel(
    tf.io.fromMemory({ modelTopology, weightSpecs: weightsManifest[0].weights, weightData }),
  );
  const levels = Int32Array.from(fs.readFileSync(0));
  const pictures = tf.unstack(tf.reshape(tf.tensor(levels), [-1, 1, 192, 192, 3]));
  console.log(JSON.stringify(pictures.map((picture) => model.execute(picture).arraySync())));
}

main(...process.argv.slice(2));
