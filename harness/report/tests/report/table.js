// Uses the front page as a reader would, and notes what it shows after each step.
const rows = () => all("#findings td a").filter((a) => a.checkVisibility()).map((a) => a.text);
const click = (selector) => all(selector)[0].click();
const seen = {};

await open("index.html");
seen["headline"] = texts("h1")[0];
seen["bars"] = texts("svg title");
seen["open"] = rows();

click("[data-key=hits] button");
seen["most hits"] = rows();
click("[data-key=hits] button");
seen["fewest hits"] = rows();
click("[data-key=target] button");
seen["oldest chip"] = rows();

all("body")[0].dispatchEvent(new KeyboardEvent("keydown", { key: "/", bubbles: true }));
const search = frame.contentDocument.activeElement;
seen["focus after a slash"] = search.name;
search.value = "KIM mov";
search.dispatchEvent(new Event("input", { bubbles: true }));
seen["searched in notes"] = rows();
seen["address"] = frame.contentWindow.location.hash;

click(".tile.fixed");
await event(frame.contentWindow, "hashchange");
seen["after the tile of fixes"] = rows();

await open("index.html#chips=gfx1030&sort=-severity");
seen["from an address"] = rows();
await open("index.html#severity=dire&sort=colour");
seen["from a mistaken address"] = rows();

await open("index.html#state=all");
seen["first page"] = [rows().length, ...texts("#count")];
click("#more");
seen["after more"] = [rows().length, ...texts("#count"), frame.contentDocument.activeElement.text];
return seen;
