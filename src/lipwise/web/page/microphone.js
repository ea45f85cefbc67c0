// An audio worklet that hands the page its microphone, about 40 ms at a time.

registerProcessor("microphone", class extends AudioWorkletProcessor {
  samples = [];

  process([[channel]]) {
    // Until a microphone has woken it gives zeros, after which its hiss would pass for speech.
    this.awake ||= channel?.some(Boolean);
    if (!this.awake || !channel) return true;
    this.samples.push(...channel);
    if (this.samples.length >= sampleRate / 25) {
      const end = currentTime + channel.length / sampleRate;
      this.port.postMessage({ samples: new Float32Array(this.samples), end });
      this.samples = [];
    }
    return true;
  }
});
