// The subset explorer of a study's page. The address holds its state, so a link or Back restores all of it.
"use strict";
(() => {
  const data = JSON.parse(document.getElementById("explorer-data").textContent), scores = scoring(data);
  const part = (name) => document.getElementById(`explorer-${name}`);
  const SAMPLED = 2000, PATIENCE = 800, TIE = 1e-9; // subsets; milliseconds for them; rounding
  const MENUS = { group: data.groups, measure: data.measures, first: data.rivals, second: data.rivals };
  const USUAL = { first: data.gap[0], second: data.gap[1] };
  let state, wholes = new Map();

  const median = (values) => {
    const sorted = [...values].sort((a, b) => a - b), last = sorted.length - 1;
    return values.some(Number.isNaN) ? NaN : (sorted[last >> 1] + sorted[(last + 1) >> 1]) / 2;
  };
  const everyRow = () => [...state.group.labels.keys()];
  const sign = (gap) => Math.sign(gap) * (Math.abs(gap) > TIE);

  // As the report's: above chance, and less the luck of the layers by the measure that chose them.
  function gapOf(rows, known) {
    const { group, measure, first, second } = state, wanted = [...first.systems, ...second.systems];
    const found = known ? wanted.map((k) => known[k]) : scores(group, measure, rows, wanted);
    const fair = found.map(({ above }, k) => above - measure.choseLayers * group.luck[wanted[k]]);
    return median(fair.slice(0, first.systems.length)) - median(fair.slice(first.systems.length));
  }

  // The gaps of distinct random subsets, in the same order on every visit, until all are seen or time is up.
  function sampled(size, deadline) {
    const n = state.group.labels.length, found = new Map();
    let count = 1, seed = 1;
    for (let k = 0; k < size; k++) count = (count * (n - k)) / (k + 1);
    const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
    do {
      const rows = [];
      for (let k = 0; k < n; k++) if (random() * (n - k) < size - rows.length) rows.push(k);
      if (!found.has(`${rows}`)) found.set(`${rows}`, { rows, gap: gapOf(rows) });
    } while (found.size < Math.min(count, SAMPLED) && performance.now() < deadline);
    return { exact: found.size === count, subsets: [...found.values()].filter(({ gap }) => !Number.isNaN(gap)) };
  }

  // Drops whichever category costs the leader most, again and again; failing that, tries small subsets.
  function reversal() {
    const leader = sign(gapOf(everyRow())), deadline = performance.now() + 4 * PATIENCE;
    const worst = (subsets) => subsets.reduce((a, b) => (leader * b.gap < leader * a.gap ? b : a), { gap: leader * Infinity });
    for (let rows = everyRow(); rows?.length > 3; ) {
      const fewer = rows.map((dropped) => rows.filter((k) => k !== dropped));
      const next = worst(fewer.flatMap((subset) => (performance.now() < deadline ? [{ rows: subset, gap: gapOf(subset) }] : [])));
      if (leader * next.gap < -TIE) return next.rows;
      rows = next.rows;
    }
    for (const size of [5, 4, 3].filter((size) => size < state.group.labels.length)) {
      const next = worst(sampled(size, performance.now() + PATIENCE).subsets);
      if (leader * next.gap < -TIE) return next.rows;
    }
  }

  const shown = (value, plus = "") => (Number.isNaN(value) ? "undefined" : (value < -5e-4 ? "−" : plus) + Math.abs(value).toFixed(3));
  const lead = (gap) => (Math.abs(gap) > 5e-4 ? Math.abs(gap).toFixed(3) : Math.abs(gap).toPrecision(1));
  const places = (values) => values.map(({ above }) => (Number.isNaN(above) ? "" : 1 + values.filter((other) => other.above > above + TIE).length));
  const element = (tag, properties, ...children) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  };

  function order(gap) {
    const [leader, other] = gap > 0 ? [state.first, state.second] : [state.second, state.first];
    if (Number.isNaN(gap)) return "the gap is undefined";
    return sign(gap) ? `${leader.title} leads ${other.title} by ${lead(gap)}` : `${other.title} and ${leader.title} tie`;
  }

  function describe(whole, gap) {
    const { rows, measure } = state, n = state.group.labels.length;
    const onAll = `all ${n} ${data.noun}, ${order(whole)}.`;
    part("gap").dataset.gap = gap;
    const isLucky = measure.choseLayers && [...state.first.systems, ...state.second.systems].some((k) => state.group.luck[k]);
    const by = `By ${measure.title}${isLucky ? ", less the luck of the best layer" : ""}`;
    if (rows.length === n) return [`${by}: on ${onAll}`];
    const change = { 1: "The order stays. ", "-1": "The order reverses. " }[sign(gap) * sign(whole)] ?? "";
    const { exact, subsets } = sampled(rows.length, performance.now() + PATIENCE), gaps = subsets.map((subset) => subset.gap);
    const share = (test) => `${Math.round((100 * gaps.filter(test).length) / gaps.length)}%`;
    const among = ` Among ${exact ? "all" : "a sample of"} ${gaps.length.toLocaleString("en")} subsets of ${rows.length}, ${state.first.title} leads in ${share((value) => value > TIE)}, and does worse than here in ${share((value) => value < gap - TIE)}.`;
    return [element("strong", {}, change), `${by}: on these ${rows.length}, ${order(gap)}. On ${onAll}`, gaps.length > 1 && !Number.isNaN(gap) ? among : ""];
  }

  function show() {
    const { group, measure, rows } = state, systems = [...data.systems.keys()], key = JSON.stringify([group.name, measure.name]);
    for (const name in MENUS) part(name).selectedIndex = MENUS[name].indexOf(state[name]);
    if (part("labels").dataset.group !== group.name) {
      part("labels").dataset.group = group.name;
      part("labels").replaceChildren(...group.labels.map((label) => element("label", {}, element("input", { type: "checkbox" }), label)));
    }
    part("labels").querySelectorAll("input").forEach((box, k) => (box.checked = rows.includes(k)));
    part("scores").replaceChildren();
    if (rows.length < 3) return part("gap").replaceChildren(`Tick at least three ${data.noun}.`);
    if (!wholes.has(key)) wholes.set(key, scores(group, measure, everyRow(), systems));
    const whole = wholes.get(key), subset = rows.length < group.labels.length ? scores(group, measure, rows, systems) : whole;
    const [subsetPlaces, wholePlaces] = [subset, whole].map(places);
    for (const k of systems.sort((a, b) => (subsetPlaces[a] || Infinity) - (subsetPlaces[b] || Infinity) || a - b)) {
      const cells = [subsetPlaces[k], data.systems[k], shown(subset[k].score), shown(subset[k].above), shown(whole[k].score), wholePlaces[k]];
      const row = element("tr", {}, ...cells.map((cell, column) => element("td", { className: column === 1 ? "" : "n" }, String(cell))));
      Object.assign(row.dataset, subset[k]);
      part("scores").append(row);
    }
    part("body").classList.toggle("no-chance", !["cosine", "cka", "procrustes"].includes(measure.statistic));
    part("gap").replaceChildren(...(state.first === state.second ? ["Choose two different systems."] : describe(gapOf(everyRow(), whole), gapOf(rows, subset))));
  }

  function read() {
    const address = new URLSearchParams(location.search), named = (name, wanted) => MENUS[name].find((item) => item.name === wanted);
    state = {};
    for (const name in MENUS) state[name] = named(name, address.get(name)) ?? named(name, USUAL[name]) ?? MENUS[name][0];
    state.rows = everyRow().filter((k) => !address.getAll("without").includes(state.group.labels[k]));
    show();
  }

  function change(changes) {
    Object.assign(state, changes);
    show();
    const without = state.group.labels.filter((_, k) => !state.rows.includes(k)).map((label) => ["without", label]);
    history.replaceState(null, "", `?${new URLSearchParams([...Object.keys(MENUS).map((name) => [name, state[name].name]), ...without])}#try-a-subset`);
  }

  for (const [name, items] of Object.entries(MENUS)) {
    part(name).append(...items.map((item) => element("option", {}, item.title ?? item.name)));
    part(name).parentNode.hidden = items.length < 2;
    part(name).onchange = () => {
      const chosen = items[part(name).selectedIndex];
      change(name === "group" ? { group: chosen, rows: [...chosen.labels.keys()] } : { [name]: chosen });
    };
  }
  part("labels").onchange = () => change({ rows: everyRow().filter((k) => part("labels").querySelectorAll("input")[k].checked) });
  part("all").onclick = () => change({ rows: everyRow() });
  part("none").onclick = () => change({ rows: [] });
  part("reversal").onclick = () => {
    const rows = reversal();
    change({ rows: rows ?? everyRow() });
    if (!rows) part("gap").prepend(element("strong", {}, "The search found no subset that reverses this order. "));
  };
  part("body").hidden = false;
  addEventListener("popstate", read);
  read();
})();
