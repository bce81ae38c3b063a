// One benchmark at a time, and within a panel one of its views. Without scripts all of them show.

function showBoard() {
  const boards = [...document.querySelectorAll(".board")];
  const target = document.getElementById(location.hash.slice(1));
  const current = target?.closest(".board") ?? boards[0];
  for (const board of boards) board.hidden = board !== current;
  for (const link of document.querySelectorAll(".boards a")) {
    link.ariaCurrent = link.hash === `#${current.id}` ? "page" : null;
  }
  if (target === current) scrollTo(0, 0);
  else target?.scrollIntoView();
}

addEventListener("hashchange", showBoard);
showBoard();

for (const picker of document.querySelectorAll(".picker")) {
  const views = picker.closest(".panel").querySelectorAll(".view");
  const show = () => views.forEach((view, index) => (view.hidden = index !== picker.selectedIndex));
  picker.addEventListener("change", show);
  show();
}
