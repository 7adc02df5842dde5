// Numbers and times in words.

export const NONE = "–";

const formatter = (options) => {
  const { format } = new Intl.NumberFormat("en-US", options);
  return (value) => (value === null ? NONE : format(value).replace("-", "−"));
};

export const whole = formatter({ maximumFractionDigits: 0, signDisplay: "negative" });
export const percent = formatter({ style: "percent", maximumFractionDigits: 1 });
const short = formatter({ notation: "compact", maximumSignificantDigits: 3, signDisplay: "negative" });
export const compact = (value) => short(Math.round(value));

const USD = { style: "currency", currency: "USD" };
const cents = formatter(USD);
const fractions = formatter({ ...USD, maximumSignificantDigits: 2 });
const SMALLEST = 0.0001;

export function dollars(value) {
  const size = Math.abs(value);
  if (!size) return "$0";
  if (size < SMALLEST) return `${value < 0 ? "−" : ""}<$${SMALLEST}`;
  return size < 0.1 ? fractions(value) : cents(value);
}

/** A cost, with ~ if any of it is an estimate. An unknown price never reads as $0. */
export function spent({ cost, cost_estimated: estimated, unpriced_requests: unpriced }) {
  if (unpriced && !cost) return "price unknown";
  return `${estimated > 0 ? "~" : ""}${dollars(cost)}${unpriced ? ` + ${whole(unpriced)} unpriced` : ""}`;
}

export function saved({ cost_saved: amount, unpriced_requests: unpriced }) {
  if (!amount) return spent({ cost: 0, unpriced_requests: unpriced });
  return `${amount < 0 ? "−" : ""}~${dollars(Math.abs(amount))}`;
}

export const price = formatter({ ...USD, maximumFractionDigits: 4 });

export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export function wait(ms) {
  if (ms === null) return NONE;
  return ms < 1000 ? `${whole(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

function units(seconds) {
  const left = Math.max(0, Math.ceil(seconds));
  const parts = [[left / 86400, "d"], [(left / 3600) % 24, "h"], [(left / 60) % 60, "m"], [left % 60, "s"]];
  const first = parts.findIndex(([amount]) => amount >= 1);
  return parts.slice(first).map(([amount, unit], place) => `${Math.floor(amount)}`.padStart(place ? 2 : 1, "0") + unit);
}

export const countdown = (seconds) => units(seconds).slice(0, 3).join("\u00a0");

export const ago = (seconds) => (seconds < 10 ? "just now" : `${units(seconds)[0]} ago`);

export function clock(time, now) {
  const day = Math.abs(time - now) > 20 * 3600 ? { month: "short", day: "numeric" } : {};
  return new Date(time * 1000).toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" }).replaceAll(" ", "\u00a0");
}
