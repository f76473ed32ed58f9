// What the scripts of the browser tests may call.
let frame;

const event = (target, name) => new Promise((done) => target.addEventListener(name, done));
const all = (selector) => [...frame.contentDocument.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);

async function open(address) {
  frame?.remove();
  frame = Object.assign(document.createElement("iframe"), { src: address });
  await event(document.body.appendChild(frame), "load");
}

async function run(script) {
  const result = JSON.stringify(await script().catch((error) => error.stack));
  // The dump of the page would write these as entities.
  const escape = (character) => `\\u00${character.charCodeAt(0).toString(16)}`;
  const output = document.body.appendChild(document.createElement("output"));
  output.textContent = result.replace(/[<>&\u00a0]/g, escape);
}
