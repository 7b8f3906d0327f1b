import pytest
from django.contrib.auth.models import Permission, User

from routing.models import Person
from tests.routing.admin.test_widening import hidden_fields


def deactivate(client, user):
    path = f"/admin/auth/user/{user.pk}/change/"
    response = client.post(path, hidden_fields(client.get(path).text) | {"username": user.username})
    user.refresh_from_db()
    return response


@pytest.fixture
def twin(admin_user, settings):
    """The twin of the hub's only superuser."""
    settings.HUB_OIDC_ISSUER = "https://id.test"
    twin = User.objects.create(username="admin-2")
    for user in (admin_user, twin):
        Person.objects.create(user=user, issuer="id", subject=user.username, provider_id="p", is_twin=user == twin)
    return twin


def test_someone_whose_name_has_combining_marks_can_be_deactivated(admin_client):
    user = User.objects.create(username="प्रिया")
    deactivate(admin_client, user)
    assert not user.is_active


def test_the_list_of_users_names_twins(twin, admin_client):
    assert "also as admin-2" in admin_client.get("/admin/auth/user/").text


def test_the_last_admin_is_not_shut_out_through_their_twin(twin, admin_client):
    deactivate(admin_client, twin)
    assert twin.is_active


def test_only_a_superuser_changes_a_superusers_twin(twin, client):
    User.objects.create_superuser("another")
    manager = User.objects.create(username="manager", is_staff=True)
    manager.user_permissions.add(Permission.objects.get(codename="change_user"))
    client.force_login(manager)
    assert deactivate(client, twin).status_code == 403
