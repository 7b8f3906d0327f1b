from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.urls import path, re_path

from hubsite.api import api, not_found
from hubsite.auth import login, oidc, password, signin, throttle
from hubsite.consumers.approvals import ApprovalsConsumer
from hubsite.consumers.base import RefuseConsumer
from hubsite.consumers.chat import ChatConsumer
from hubsite.consumers.dashboard import DashboardConsumer
from hubsite.doors import unserved
from hubsite.pages import (
    agent,
    approvals,
    candidate,
    chat,
    connections,
    dashboard,
    decisions,
    drafts,
    learned,
    rehearsals,
    review,
    spend,
    uncovered,
)

admin.site.site_header = admin.site.site_title = "Agent Hub"
admin.site.index_title = "Admin"

urlpatterns = [
    path("", chat.page, name="chat"),
    path("dashboard/", dashboard.page, name="dashboard"),
    path("dashboard/operate/", dashboard.operate, name="operate"),
    path("dashboard/agents/<path:name>/", agent.page, name="agent"),
    path("rehearsals/start/", rehearsals.start, name="rehearsal-start"),
    path("rehearsals/<uuid:pk>/", rehearsals.page, name="rehearsal"),
    path("rehearsals/<uuid:pk>/progress/", rehearsals.progress, name="rehearsal-progress"),
    path("rehearsals/<uuid:pk>/stop/", rehearsals.stop, name="rehearsal-stop"),
    path("dashboard/candidates/<str:name>/", candidate.operate, name="candidate"),
    path("spend/", spend.page, name="spend"),
    path("decisions/", decisions.index, name="decisions"),
    path("decisions/<uuid:pk>/", decisions.detail, name="decision"),
    path("conversations/", chat.conversation_list, name="conversations"),
    path("conversations/rename/", chat.rename, name="conversation-rename"),
    path("conversations/delete/", chat.delete, name="conversation-delete"),
    path("review/", review.page, name="review"),
    path("review/try/", review.try_it, name="review-try"),
    path("review/label/<uuid:decision>/", review.label, name="review-label"),
    path("review/examples/<name>/", drafts.examples, name="review-examples"),
    path("review/examples/<name>/draft/", drafts.draft_with_model, name="review-draft"),
    path("review/replay/", drafts.preview, name="review-replay"),
    path("review/undo/<int:lesson>/", review.undo, name="review-undo"),
    path("review/subject/give/", uncovered.give, name="review-give"),
    path("review/subject/agent/", uncovered.make_agent, name="review-make-agent"),
    path("review/learned/", learned.page, name="review-learned"),
    path("review/learned/drop/", learned.drop, name="review-learned-drop"),
    path("review/learned/apply/", learned.apply, name="review-learned-apply"),
    path("review/learned/undo/<int:pk>/", learned.undo, name="review-learned-undo"),
    path("approvals/", approvals.page, name="approvals"),
    path("approvals/<uuid:pk>/", approvals.decide, name="approval-decide"),
    path("connections/", connections.page, name="connections"),
    path("connections/go-on/", connections.go_on, name="connection-go-on"),
    path("connections/<slug:name>/connect/", connections.connect, name="connection-start"),
    path("connections/<slug:name>/callback/", connections.callback),
    path("connections/<slug:name>/callback/<slug:issuer>/", connections.callback),
    path("connections/<slug:name>/disconnect/", connections.disconnect, name="connection-remove"),
    path("login/", throttle.throttled(login.LoginPage.as_view()), name="login"),
    path("login/oidc/", oidc.start, name="oidc-start"),
    path("login/oidc/callback/", oidc.callback, name="oidc-callback"),
    path("password/", password.page, name="password"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("signin/<int:pk>/<token>/", signin.follow, name="signin"),
    path("api/", api.urls),
    re_path(unserved.PATHS, unserved.not_served),
    re_path("^(?:api|agent)/", not_found),
    path("admin/login/", throttle.throttled(login.admin_login)),
    path("admin/password_change/", password.from_admin),
    path("admin/", admin.site.urls),
]

websocket_urlpatterns = [
    path("ws/chat/", ChatConsumer.as_asgi()),
    path("ws/dashboard/", DashboardConsumer.as_asgi()),
    path("ws/approvals/", ApprovalsConsumer.as_asgi()),
    re_path("", RefuseConsumer.as_asgi()),
]
