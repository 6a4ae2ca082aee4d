// Figures in words, as the text report has them.

function threeDigits(value, unit) {
  return `${value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0)} ${unit}`;
}

const sizeUnits = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

function formatSize(bytes) {
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  let unit = 1;
  while (bytes / 1024 ** unit >= 1023.5 && unit + 1 < sizeUnits.length) ++unit;
  return threeDigits(bytes / 1024 ** unit, sizeUnits[unit]);
}

function formatSizeChange(bytes) {
  return bytes === 0 ? "0" : (bytes > 0 ? "+" : "\u2212") + formatSize(Math.abs(bytes));
}

/** The unit that suits a duration, and how many of it make a second. */
function timeUnit(seconds) {
  if (seconds < 999.5e-9) return ["ns", 1e9];
  if (seconds < 999.5e-6) return ["\u00b5s", 1e6];
  return seconds < 999.5e-3 ? ["ms", 1e3] : ["s", 1];
}

function formatDuration(seconds) {
  const [unit, scale] = timeUnit(seconds);
  return threeDigits(seconds * scale, unit);
}

function formatCount(count) {
  return count.toLocaleString("en-US");
}

function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Only exactly none and all read as 0% and 100%. */
function formatShare(share) {
  return share <= 0 ? "0%" : share >= 1 ? "100%" : `${clamp(share * 100, 0.1, 99.9).toFixed(1)}%`;
}

function withoutFolders(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
