"""INT8 alone on one reference job: NNCF 3's post-training quantization with its defaults."""

import psutil
import torch

from benchmarks.reference import fashion

CALIBRATION_SAMPLES = 300


def main() -> None:
    arguments = fashion.peer_arguments()
    # NNCF has no setting for threads, and takes the CPUs that its process may use.
    process = psutil.Process()
    process.cpu_affinity(process.cpu_affinity()[: arguments.threads])
    # Only now that `fashion` has imported prunery is their telemetry off.
    import nncf
    import openvino as ov

    train = fashion.Images.read(arguments.data, "train")
    model = fashion.trained_model(arguments.data, arguments.model)
    chosen = torch.randperm(len(train.labels))[:CALIBRATION_SAMPLES]
    samples = [train.inputs(index).numpy() for index in chosen.split(1)]
    shape = ov.PartialShape([-1, *fashion.SAMPLE_SHAPE])
    converted = ov.convert_model(model, example_input=train.inputs(chosen[:2]), input=[shape])
    quantized = nncf.quantize(converted, nncf.Dataset(samples))
    ov.save_model(quantized, arguments.out / "model.xml", compress_to_fp16=False)
    fashion.store_result(arguments.out, model.state_dict(), rate=0.0, epochs=0)


if __name__ == "__main__":
    main()
