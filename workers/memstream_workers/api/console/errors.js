// The server's refusals in the page's own words. It writes them for programmers, by field name.

const FIELDS = {
  scope: "the scope's name",
  name: "the scope's name",
  contains: "the name to find",
  query: "the query",
  text: "the text",
  path: "the path",
  containing: "the text to find",
  max_tokens: "the budget",
  hops: "the number of links",
  since: "the date under From",
  until: "the date under To",
  roles: "the role",
  layers: "the layer",
  kinds: "the kind",
  start: "the turn in the address",
};

/** What follows a field's name. */
const CAUSES = [
  [/^Field required/, "is missing"],
  [/^Input should be a valid integer.*/, "must be a whole number"],
  [/^Input should be a valid dictionary.*/, 'must be given by key, as in {"order": 7}'],
  [/^Input should be a valid string.*/, "must be text"],
  [/^Input should be greater than or equal to/, "must be at least"],
  [/^Input should be less than or equal to/, "must be at most"],
  [/^(String|Value) should (have at least 1|match pattern).*/, "is blank"],
  [/^(Input|String|Value|List) should/, "must"],
];

const STALE = /^the (note is at|episode has changed since) version /;

export function plainly(message) {
  if (STALE.test(message)) return "Someone else has just changed this. Look at it, and try again.";
  const told = causesOf(message, FIELDS);
  const sentence = told.replace(
    /^[a-z]+\b(?![_./:])/,
    (word) => word[0].toUpperCase() + word.slice(1),
  );
  return /[.?!]$/.test(sentence) ? sentence : `${sentence}.`;
}

/** A field keeps its name, unless `names` gives it another. */
export const causesOf = (message, names = {}) =>
  message
    .split("; ")
    .map((text) => clause(text, names))
    .join("; ");

function clause(text, names) {
  const [, field, said] = /^([^\s:]+?)(?:\.\d+)?: (.*)$/s.exec(text) ?? [];
  if (!field) return text;
  const cause = CAUSES.reduce((told, [theirs, ours]) => told.replace(theirs, ours), said);
  const name = Object.hasOwn(names, field) ? names[field] : field;
  return /^(is|must|has|holds) /.test(cause) ? `${name} ${cause}` : `${name}: ${cause}`;
}
