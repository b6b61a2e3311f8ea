#pragma once

#include "base/json.h"

// Small results, as JSON written by hand.

namespace onnxtune::reporting {

/// As release 0.2.0 wrote it: two layers, two points, one pick that has a model and one that
/// failed.
inline Json old_run_json() {
  return parse_json(R"({
"format": "onnxtune-run", "format_version": 1, "onnxtune": "0.2.0",
"command": "onnxtune tune nets/m.onnx --data d.npz -o out",
"model": {"path": "nets/m.onnx", "hash": "xxh3:01", "bytes": 4000},
"interface": {"shapes": {"x": [1, 8]}, "outputs": [], "cut_at": null},
"data": {"path": "d.npz", "labels": null, "calibration_data": null, "calibration_method": "mse",
  "holdout_data": null, "subset": null,
  "preprocess": {"name": "unit", "mean": null, "std": [0.5], "bgr": false, "resize": "crop"},
  "random": false, "hash": "xxh3:02", "samples": {"calibration": 20, "search": 40, "held_out": 50}},
"scoring": {"outputs": 1, "class_output": "y", "labels_used": false, "label_problem": null},
"budget": {"min_agreement": 0.9, "max_accuracy_drop": null, "min_sqnr": null, "min_cosine": null,
  "own_score": null, "confidence": null, "is_default": false, "held_out_needed": 29},
"target": {"name": "x86", "hash": null, "description": "A CPU", "sources": [], "tested": true,
  "formats": ["int8", "w8"],
  "weights": {"bits": 7, "depthwise_bits": 8, "signed": true, "symmetric": true, "per_channel": true},
  "activations": {"signed": false, "symmetric": false}, "input_type": "float32", "split": null},
"options": {"picks": ["smallest", "fastest"], "formats": null, "strategy": "guided",
  "time_limit": null, "keep_float": [], "keep_float_op": [], "external_data": false,
  "engine": "ort", "seed": 0},
"machine": {"engine": "ONNX Runtime", "cpu": null, "true_halves": false, "jobs": 2, "threads": 1},
"ranks": null,
"picks": {
  "smallest": {"file": "smallest.onnx", "weights_file": null, "plan_file": "smallest.plan.json",
    "point": 1, "verdict": "estimated", "bytes": 2000, "size_ratio": 0.5,
    "formats": {"fp32": 1, "w8": 1},
    "latency": {"ratio": 1.0, "q1": 0.9, "q3": 1.1, "float_ms": 2.0},
    "fidelity": {"samples": 50, "confidence": 0.95,
      "agreement": {"estimate": 0.96, "low": 0.88, "high": 0.99}, "accuracy": null,
      "reference_accuracy": null, "accuracy_drop": null, "kl_divergence": 0.01, "dissimilarity": 2.5,
      "sqnr_db": {"estimate": 31.0, "low": 30.0, "high": 32.0}, "worst_channel_sqnr_db": null,
      "cosine": {"estimate": 0.999, "low": 0.998, "high": 1.0}, "reference_own_score": null,
      "own_score_drop": null},
    "device": null, "trials": [],
    "layers": [
      {"format": "w8", "bytes": 700, "ms": 1.5, "sensitivity": 0.001, "weight_db": 45.0,
       "local_db": null, "accumulated_db": 40.0, "why_float": null},
      {"format": "fp32", "bytes": 64, "ms": 0.5, "sensitivity": 0.0, "weight_db": 300.0,
       "local_db": null, "accumulated_db": 31.0, "why_float": "it is too small"}],
    "changed_samples": [{"name": "d.npz[3]", "float_class": 1, "class": 2, "label": null,
      "kl_divergence": 0.2, "sqnr_db": 25.0, "thumbnail": 0}]},
  "fastest": {"file": null, "weights_file": null, "plan_file": null, "point": null,
    "verdict": "failed", "trials": []}},
"failure": null, "stopped": null, "warnings": ["few samples"], "seconds": 3.2,
"error_kind": "kl_divergence", "shared_probes": false,
"layers": [
  {"name": "fc1", "op": "Gemm", "shape": [8, 80], "weight_bytes": 2560, "excluded": {},
   "sensitivity": {"w8": 0.001}, "float_ms": 1.5},
  {"name": "fc2", "op": "Gemm", "shape": [4, 4], "weight_bytes": 64,
   "excluded": {"int8": "kept"}, "sensitivity": {}, "float_ms": 0.5}],
"points": [
  {"bytes": 4000, "size_ratio": 1.0, "formats": {"fp32": 2}, "error": 0.0, "agreement": 1.0,
   "dissimilarity": 0.0, "budget_use": 0.0, "samples": 40, "latency": null, "on_front": true,
   "step": null, "plan_file": "plans/0.plan.json", "command": "first", "plan": ["fp32", "fp32"]},
  {"bytes": 2000, "size_ratio": 0.5, "formats": {"fp32": 1, "w8": 1}, "error": 0.01,
   "agreement": 0.975, "dissimilarity": 2.0, "budget_use": 0.6, "samples": 40, "latency": null,
   "on_front": true, "step": null, "plan_file": "plans/1.plan.json", "command": "second",
   "plan": ["w8", "fp32"]}],
"thumbnails": ["AAAA"]})");
}

/// Two models on one engine, which part at their only layer.
inline Json diff_json_example() {
  return parse_json(R"({
"format": "onnxtune-diff", "format_version": 1, "onnxtune": "0.3.0",
"models": [{"name": "a.onnx", "path": "a.onnx", "kind": "onnx", "hash": "xxh3:01"},
           {"name": "b.onnx", "path": "b.onnx", "kind": "onnx", "hash": "xxh3:02"}],
"engines": [{"spec": "ort", "description": "ONNX Runtime", "cpu": null}],
"data": {"path": null, "samples": 2, "hash": "xxh3:03"},
"confidence": 0.95, "threads": 1, "seed": 0, "ranks": null,
"cells": [
  {"name": "a.onnx", "model": 0, "engine": 0, "status": "ran", "reason": null,
   "latency_ms": {"estimate": 0.5, "low": 0.4, "high": 0.6}, "repeat": null},
  {"name": "b.onnx", "model": 1, "engine": 0, "status": "ran", "reason": null, "latency_ms": null,
   "repeat": {"runs": 3, "deterministic": true, "varying_samples": 0, "largest_error": 0.0}}],
"reference": 0,
"comparisons": [{"reference": 0, "other": 1, "bridges": [],
  "agreement": {"estimate": 0.5, "low": 0.1, "high": 0.9}, "top5_agreement": null,
  "kendall_tau": 0.25, "jaccard": null, "rank_biased_overlap": null, "id_agreement": null,
  "kl_divergence": 0.125, "cosine": null, "sqnr_db": {"estimate": 12.0, "low": 9.0, "high": 15.0},
  "largest_error": 2.0, "reference_accuracy": null, "accuracy": null, "accuracy_drop": null,
  "reference_own_score": null, "own_score_drop": null, "latency_ratio": null,
  "outputs": [{"name": "y", "other_name": "y", "sqnr_db": 12.0, "largest_error": 2.0,
               "incomparable": 0}],
  "budget": {"min_agreement": null, "max_accuracy_drop": null, "min_sqnr": 30.0, "min_cosine": null,
    "own_score": null, "confidence": null, "is_default": false,
    "guards": [{"output": "ids", "min_unchanged": 0.98}], "further_guards": {}},
  "verdict": "failed", "keeps_budget": false,
  "disagreements": [{"name": "s1", "reference_class": 0, "class": 1, "label": null,
    "kl_divergence": 0.25, "sqnr_db": 9.0, "largest_error": 2.0, "thumbnail": null}],
  "first_divergence": {"node": "act", "path": "act", "op": "Relu", "layer": 0,
    "cause": "it became Tanh", "before": null, "nodes": ["act"], "method": "same input",
    "sample": "s1", "sqnr_db": 9.0},
  "reduced": null, "layers_problem": null, "layer_notes": [], "contrast_ranking": [0],
  "layer_samples": [{"name": "s0", "agrees": true}, {"name": "s1", "agrees": false}],
  "layers": [{"name": "act", "op": "Relu", "nodes": ["act"], "other_nodes": ["act"], "shape": [1, 4],
    "change": "it became Tanh", "at_fault": true,
    "activations": {"mean": 0.5, "deviation": 0.1, "max": 2.0, "sqnr_db": 12.0, "incomparable": 0},
    "own": {"mean": 0.5, "deviation": 0.1, "max": 2.0, "sqnr_db": 12.0, "incomparable": 0},
    "inherited": null, "weights": null, "mean_if_agreeing": 0.25, "mean_if_disagreeing": 0.75,
    "contrast": 1.5, "per_sample": {"mean": [0.25, 0.75], "deviation": [0.1, 0.1],
      "max": [1.0, 2.0], "own_sqnr_db": [15.0, null]}}],
  "sample_pairs": [{"disagreeing": 1, "agreeing": 0,
    "layers": [{"layer": 0, "disagreeing": 0.75, "agreeing": 0.25, "gap": 0.5}]}]}],
"thumbnails": [], "keeps_budget": false, "failure": "b.onnx breaks the budget", "warnings": [],
"seconds": 1.0, "identity": {"models": ["xxh3:01", "xxh3:02"]}, "files": ["report.html"]})");
}

}  // namespace onnxtune::reporting
