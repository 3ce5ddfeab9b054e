// Numbers, as the page writes them.

export const count = (value) => value.toLocaleString("en");
export const seconds = (value) => `${count(value < 10 ? Number(value.toFixed(1)) : Math.round(value))} s`;

export function score(value) {
  if (value === null || value === undefined) return "–";
  const size = Math.abs(value);
  if (size < 10 && (size >= 0.01 || size === 0)) return value.toFixed(4);
  return size >= 1000 && size < 1e12 ? count(Math.round(value)) : value.toPrecision(4);
}

export function describeSplit({ split, sizes, folds }) {
  const searched = folds > 1
    ? `${count(sizes.train + sizes.validation)} rows in ${folds} folds`
    : `${count(sizes.train)} training rows, ${count(sizes.validation)} validation rows`;
  return `${searched} and ${count(sizes.test)} test rows (${split})`;
}
