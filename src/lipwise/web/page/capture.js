// The camera and the microphone, as JPEGs and samples with times on the page's one clock.

const LONGEST_SIDE = 640;
const QUALITY = 0.85;
const DRIFT = 1e-4; // seconds for each run of samples by which the two clocks may part

export class Capture {
  /** `sink` has `wantsPicture()`, `picture(time, jpeg)`, `sound(time, rate, samples)` and `ended()`. */
  constructor(video, sink) {
    Object.assign(this, { video, sink });
  }

  async start(use, deviceId) {
    const video = { width: 640, height: 480, frameRate: 30, facingMode: "user" };
    if (deviceId) video.deviceId = { exact: deviceId };
    // These would change a whisper from one moment to the next.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    this.media = await navigator.mediaDevices.getUserMedia({
      video: use !== "voice" && video,
      audio: use !== "lips" && audio,
    });
    if (this.stopped) return this.stop();
    for (const track of this.media.getTracks()) track.onended = this.sink.ended;
    if (use !== "lips") await this.#hear();
    if (use !== "voice") await this.#watch();
  }

  stop() {
    this.stopped = true;
    for (const track of this.media?.getTracks() ?? []) track.stop();
    this.context?.close();
    this.context = null;
    if (this.video.srcObject === this.media) this.video.srcObject = null;
  }

  get deviceId() {
    return this.media.getVideoTracks()[0]?.getSettings().deviceId;
  }

  async #watch() {
    const { video, sink } = this;
    const canvas = document.createElement("canvas");
    const pen = canvas.getContext("2d", { alpha: false, willReadFrequently: true });
    const next = (now, about) => {
      if (this.stopped) return;
      video.requestVideoFrameCallback(next);
      if (!sink.wantsPicture()) return;
      const scale = Math.min(LONGEST_SIDE / Math.max(video.videoWidth, video.videoHeight), 1);
      const [width, height] = [video.videoWidth, video.videoHeight].map((n) => Math.round(n * scale));
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      pen.drawImage(video, 0, 0, width, height);
      // toBlob waits for the page to be idle, and so loses pictures; this takes a few milliseconds.
      const text = atob(canvas.toDataURL("image/jpeg", QUALITY).split(",")[1]);
      const jpeg = new Uint8Array(text.length);
      for (let index = 0; index < text.length; index++) jpeg[index] = text.charCodeAt(index);
      const taken = Math.abs(now - about.captureTime) < 500 ? about.captureTime : now;
      sink.picture(taken / 1000, jpeg);
    };
    video.srcObject = this.media;
    video.requestVideoFrameCallback(next);
    await video.play();
  }

  async #hear() {
    const context = (this.context = new AudioContext());
    await context.audioWorklet.addModule("microphone.js");
    const node = new AudioWorkletNode(context, "microphone", {
      numberOfOutputs: 0,
      channelCount: 1,
      channelCountMode: "explicit",
    });
    let offset = Infinity; // the page's clock less the sound card's, from the promptest message
    node.port.onmessage = ({ data: { samples, end } }) => {
      const late = performance.now() / 1000 - end;
      offset = late - offset > 1 ? late : Math.min(offset + DRIFT, late);
      const rate = context.sampleRate;
      if (!this.stopped) this.sink.sound(offset + end - samples.length / rate, rate, samples);
    };
    context.createMediaStreamSource(this.media).connect(node);
    context.resume();
  }
}

/** What to do about a device that would not start. */
export function remedy(error, device) {
  if (!navigator.mediaDevices) {
    return `This address may not use the ${device}. Open the one that “lipwise serve” printed.`;
  }
  return (
    {
      NotAllowedError:
        `The ${device} is blocked. Click the icon beside the address at the top, allow the ` +
        `${device}, and try again. If it is still blocked, check the system's privacy settings.`,
      NotFoundError: `No ${device} was found. Plug one in and try again.`,
      NotReadableError: `The ${device} is busy. Close other programs that use it and try again.`,
      TypeError: "This browser is too old. Use a current Chrome, Edge, Firefox or Safari.",
    }[error.name] ?? `The ${device} did not start. Check that it is plugged in and try again.`
  );
}
