// On the audio thread: turns the microphone's sound, at whatever rate, into blocks of 16-bit samples.

const BLOCK_SECONDS = 0.032;

class Capture extends AudioWorkletProcessor {
  constructor({ processorOptions: { rate } }) {
    super();
    this.step = sampleRate / rate;
    this.block = new Int16Array(Math.round(rate * BLOCK_SECONDS));
    this.filled = this.sum = this.covered = 0;
  }

  // Each output is the mean of the stretch of input that it covers.
  process([[channel = []]]) {
    for (const sample of channel) {
      let left = 1;
      while (this.covered + left >= this.step) {
        const share = this.step - this.covered;
        this.put((this.sum + sample * share) / this.step);
        left -= share;
        this.sum = this.covered = 0;
      }
      this.sum += sample * left;
      this.covered += left;
    }
    return true;
  }

  put(sample) {
    this.block[this.filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
    if (this.filled === this.block.length) {
      this.port.postMessage(this.block);
      this.filled = 0;
    }
  }
}

registerProcessor("capture", Capture);
