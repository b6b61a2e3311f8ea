"""Qualcomm's NPU (the HTP), through its plugin for ONNX Runtime. On x86 that is an emulator."""

import platform

import onnxruntime
import onnxruntime_qnn
import ort_adapter

# Left alone, the emulator has too little memory for a detector, and no half precision.
SNAPDRAGON_8_GEN_3 = {"soc_model": "57", "vtcm_mb": "8"}


class Adapter(ort_adapter.Adapter):
    title = provider_title = "QNN"
    version = onnxruntime_qnn.__version__
    compiles_segments = True

    def __init__(self, **options: str) -> None:
        super().__init__("onnxruntime_qnn", **options)
        self.emulated = self.emulated or platform.machine() == "x86_64"
        chosen = self.provider_options
        if self.emulated:
            chosen = SNAPDRAGON_8_GEN_3 | chosen
        if not {"backend_path", "backend_type"} & chosen.keys():
            chosen = {"backend_path": onnxruntime_qnn.get_qnn_htp_path()} | chosen
        self.provider_options = chosen
        self.shares_device = not self.emulated
        self.true_halves = True
        if not self.emulated:
            self.cpu = "Qualcomm HTP"
        shown = [f"SoC {chosen['soc_model']}"] if "soc_model" in chosen else []
        shown += [f"{key}={value}" for key, value in options.items() if key != "provider.soc_model"]
        self.settings = ", ".join([f"ONNX Runtime {onnxruntime.__version__}", *shown])
