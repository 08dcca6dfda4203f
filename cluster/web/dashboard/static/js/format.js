// Numbers as people read them.

const NONE = "–";
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const UNITS = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]];

const orNone = (format) => (value) => (value === null || value === undefined ? NONE : format(value));

export const count = orNone((value) => plain.format(value));
export const compact = orNone((value) => (value < 10 ? rough : short).format(value));
export const rate = orNone((value) => `${compact(value)}/s`);
export const percent = orNone((share) => `${Math.round(share * 100)}%`);
export const duration = orNone((seconds) => {
  const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? UNITS[0];
  return seconds ? `${rough.format(seconds / size)} ${unit}` : "0";
});
export const moment = (seconds) => new Date(seconds * 1000).toLocaleString();
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
