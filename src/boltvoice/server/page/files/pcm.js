// Sound as the server sends and takes it: base64 of 16-bit samples.

export const RATE = 24000;

export function encode(samples) {
  return btoa(String.fromCharCode(...new Uint8Array(samples.buffer)));
}

export function decode(text) {
  return new Int16Array(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer);
}

/** From 0 to 1, for showing. */
export function loudness(samples) {
  const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
  return Math.min(1, Math.sqrt(power) / 6000);
}
